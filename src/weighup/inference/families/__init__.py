"""Likelihoods: an outcome's loss, derivatives and distribution, given its linear predictors."""
