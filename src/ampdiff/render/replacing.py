"""Keeps a capture from being written over by mistake."""

from collections.abc import Callable
from pathlib import Path

from ampdiff.core.errors import DeniedError

#: How the names of captures end. A picture or a report can be made again, and these cannot.
_CAPTURES = {
    *(".csv", ".tsv", ".txt", ".log", ".dat", ".xlsx", ".parquet", ".jsonl", ".ndjson"),
    *(".ppk", ".ppk2", ".jls", ".gz", ".zst", ".zip"),
}


def spare_capture(path: Path, confirm: Callable[[str], bool]) -> None:
    """Raise unless `path` holds no capture, or its owner agrees to lose it."""
    suffixes = {path.suffix.lower(), path.resolve().suffix.lower()}
    is_capture = bool(suffixes & _CAPTURES) and path.is_file() and path.stat().st_size > 0
    if is_capture and not confirm(f"{path} exists. Replace it?"):
        raise DeniedError(
            f"{path} exists, and was left as it is.",
            hint="Choose another name. To replace it, pass --yes to the command, or overwrite=True in Python.",
            code="file_exists",
        )
