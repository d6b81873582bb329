"""Sessions as plots, charts and reports."""
