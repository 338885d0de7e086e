"""The work of `weighup monitor`."""
