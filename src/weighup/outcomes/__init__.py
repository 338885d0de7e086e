"""Outcome types. Each is one file, on the interface in `base`."""
