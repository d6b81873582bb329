"""The user's firmware project: its files, its git history and its commands."""
