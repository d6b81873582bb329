"""Tells which files a command read, from their times of access."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

#: Linux and Windows skip the update while the last one is recent, so each file is given this time, in 2001.
_LONG_AGO_NS = 10**18


@contextmanager
def noting_reads(files: Iterable[Path], read: set[Path]) -> Iterator[None]:
    """Add to `read` those of `files` that are read meanwhile. Give only files that are ours to change."""
    before = {}
    for file in files:
        with suppress(OSError):
            _set_back(file)
            before[file] = file.stat().st_atime_ns
    yield
    for file, accessed_ns in before.items():
        with suppress(OSError):
            if file.stat().st_atime_ns != accessed_ns:
                read.add(file)


def _set_back(file: Path) -> None:
    times_ns = _LONG_AGO_NS, file.stat().st_mtime_ns
    try:
        os.utime(file, ns=times_ns)
    except PermissionError:
        # Only its owner may set a file's times, and a container's products often belong to root.
        shutil.copy(file, copy := file.with_name(f"{file.name}.ampdiff"))
        os.utime(copy, ns=times_ns)
        copy.replace(file)


def records_reads(folder: Path) -> bool:
    """Try whether this folder's file system does. One that is mounted with `noatime` does not."""
    read: set[Path] = set()
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        probe, control = Path(scratch, "probe"), Path(scratch, "control")
        probe.write_bytes(b"read")
        control.write_bytes(b"not read")
        with noting_reads([probe, control], read):
            probe.read_bytes()
    return read == {probe}
