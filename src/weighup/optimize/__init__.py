"""Solvers, and the one driver that runs them."""
