"""From a predictive distribution and costs to actions."""
