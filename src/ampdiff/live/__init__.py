"""Work on meters as they are now: finding, checking, reading and logging them."""
