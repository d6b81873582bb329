"""Parsed rows on disk, so that memory stays flat however long the table is."""

import tempfile
from collections.abc import Iterator, Mapping
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ampdiff.formats.capture import BLOCK_SAMPLES, Source

Columns = dict[str, NDArray[Any]]
_IN_MEMORY_BYTES = 4 << 20


class Spill:
    """Columns of equal length. `time` is always one of them."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.rows = 0
        self._files: dict[str, tuple[IO[bytes], np.dtype[Any]]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def append(self, columns: Mapping[str, NDArray[Any]]) -> None:
        for name, values in columns.items():
            if name not in self._files:
                file = tempfile.SpooledTemporaryFile(dir=str(self.source.scratch))  # noqa: SIM115
                self._files[name] = self.source.resources.enter_context(file), values.dtype
            self.write(name, self.rows, values)
        self.rows += len(columns["time"])

    def write(self, name: str, first: int, values: NDArray[Any]) -> None:
        file, kind = self._files[name]
        if (first + len(values)) * kind.itemsize > _IN_MEMORY_BYTES:
            self.source.scratch.mkdir(parents=True, exist_ok=True)
            file.fileno()  # moves it to disk
        file.seek(first * kind.itemsize)
        file.write(np.ascontiguousarray(values, kind).data)

    def column(self, name: str, first: int, stop: int) -> NDArray[Any]:
        file, kind = self._files[name]
        first = max(first, 0)
        file.seek(first * kind.itemsize)
        return np.frombuffer(file.read(max(stop - first, 0) * kind.itemsize), kind)

    def read(self, first: int, stop: int) -> Columns:
        return {name: self.column(name, first, stop) for name in self._files}

    def ranges(self, first: int = 0, stop: int | None = None) -> Iterator[tuple[int, int]]:
        """These rows, a block at a time."""
        stop = self.rows if stop is None else stop
        for start in range(first, stop, BLOCK_SAMPLES):
            yield start, min(start + BLOCK_SAMPLES, stop)
