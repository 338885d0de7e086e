"""Learning a map from one sequence to another, such as spelling to sound."""
