"""Work on meters: finding, checking, reading and logging them."""
