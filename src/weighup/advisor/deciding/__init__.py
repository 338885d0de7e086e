"""Applying a policy to a model's beliefs: for a batch, a stream of pieces or one case."""
