"""A stage from table to table: each case described by earlier rows, and by other tables."""
