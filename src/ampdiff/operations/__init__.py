"""Each operation, declared once, and the dispatcher that runs them for every front end.

`--help` reads all the declarations, so each imports what does its work inside its own body, and only names the
type of its answer.
"""
