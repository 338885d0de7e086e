"""Time to an event: an outcome that is a way of ending and its time, or a case still running."""
