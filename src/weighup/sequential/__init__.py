"""Decisions over time: plans, learning by trial, forecasts and budgets."""
