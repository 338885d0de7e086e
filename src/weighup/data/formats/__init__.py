"""From one file's bytes to tables.

`parts` unpacks a file and picks its reader: `delimited`, `records` (JSON), `workbook` or `parquet`.
Delimited files and workbooks share `headers` and `grid`, which find the table among a sheet's rows.
"""
