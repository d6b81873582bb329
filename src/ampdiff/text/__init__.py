"""The one place where answers and notes become sentences, and where they are shortened for a model."""
