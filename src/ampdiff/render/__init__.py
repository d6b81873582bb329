"""Sessions and answers as plots, charts, reports, exports and the files that CI systems read."""
