"""A project: its configuration, meters and sessions, and what can be done with them."""
