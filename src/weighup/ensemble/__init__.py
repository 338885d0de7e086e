"""The stacked model: its members, their cross-fitting and blend, and the plan that scores it."""
