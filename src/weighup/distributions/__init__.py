"""Predictive distributions: all that passes from a model to a decision."""
