"""One reader for every table: text, workbook, JSON or Parquet.

A source (`delimited`, `records`, `workbook`, `parquet`) gives cells. `layout` and `timing` say what the columns
mean, with the help of `dialects`, `scopes` and `pairs`. `rows` parses them into a `Spill` on disk, where `ordering`
puts the rows in time order. `timeline` and `energy` turn them into blocks. `reader` runs these steps.
"""
