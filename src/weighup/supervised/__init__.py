"""Models that learn from labelled rows."""
