"""A table's rows as the models see them: roles, sampling, encoding, duplicates and splits."""
