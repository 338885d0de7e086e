"""Column encoders. Each kind of column is one file, on the interface in `base`."""
