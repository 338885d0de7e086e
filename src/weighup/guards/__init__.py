"""Checks that keep a model from learning, or deciding, on data that would mislead it."""
