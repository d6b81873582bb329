"""What each operation answers, as types. Their fields are the keys of `data`."""
