"""Growing decision trees on binned columns."""
