"""What every scikit-learn estimator of weighup shares."""
