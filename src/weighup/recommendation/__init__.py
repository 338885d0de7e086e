"""Who will like what."""
