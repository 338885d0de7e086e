"""The models that a stack blends. Each file has one: its learner, and what that leaves."""
