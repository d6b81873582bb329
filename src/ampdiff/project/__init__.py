"""A project: its configuration, its sessions and its git checkout, and who is calling on it."""
