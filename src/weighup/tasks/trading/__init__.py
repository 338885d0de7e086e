"""From a table of prices to the next period's holdings, and a test of the same rule on the past."""
