"""Choosing among estimators: cross-validation, learning curves and decision boundaries."""
