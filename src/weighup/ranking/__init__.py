"""Rows that compete, as the answers to one query do: their features, their ranks and NDCG."""
