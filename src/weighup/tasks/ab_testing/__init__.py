"""The work of `weighup ab` on a table of cases."""
