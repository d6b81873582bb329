"""Where the configuration is."""

from pathlib import Path

from ampdiff.core.files import user_folder

CONFIG_NAME = "ampdiff.toml"


def find_config(start: Path) -> Path | None:
    """The nearest file from `start` up, else the user's own."""
    candidates = (folder / CONFIG_NAME for folder in (start, *start.parents, user_folder()))
    return next((path for path in candidates if path.is_file()), None)
