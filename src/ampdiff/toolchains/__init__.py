"""Knows firmware projects by their files, and how each is built and flashed. Nothing here runs a program."""
