"""Likelihoods, priors, and the ways of turning them into estimates."""
