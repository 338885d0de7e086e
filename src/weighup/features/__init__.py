"""From a table's columns to the numbers that models read."""
