"""The tables of `ampdiff.toml`, and reading it."""
