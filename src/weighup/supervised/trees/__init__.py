"""Growing decision trees on binned columns: boosted, or bagged."""
