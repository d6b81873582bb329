"""One reader for every table: text, workbook, JSON or Parquet.

A source (`delimited`, `records`, `workbook`, `parquet`) gives cells. A `layout` holds the columns, of which
`channels` chooses the readings and `timing` the clock. `rows` parses those into a `Spill` on disk, where `ordering`
puts the rows in time order. `energy` and `timeline` turn them into blocks. `reader` runs these steps.
"""
