"""Between Arrow, NumPy and lists, by way of their buffers.

pyarrow's own conversions import pandas where it is installed, which takes longer than reading most files.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

#: By a byte's value.
_BEGINS_NUMBER = np.isin(np.arange(256), list(b"0123456789+-."))


def strings(texts: Sequence[str]) -> Any:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def _values(array: Any, kind: type[Any]) -> NDArray[Any]:
    """What stands in a null's place is undefined."""
    data = np.frombuffer(array.buffers()[1] or b"", kind, array.offset + len(array))
    return data[array.offset :]


def _bits(array: Any, buffer: int) -> NDArray[np.bool_]:
    packed = np.frombuffer(array.buffers()[buffer] or b"", np.uint8)
    return np.unpackbits(packed, count=array.offset + len(array), bitorder="little")[array.offset :].view(
        bool
    )


def to_numpy(array: Any) -> NDArray[np.float64]:
    """With NaN for a null."""
    doubles = array.cast(pa.float64(), safe=False)
    values = _values(doubles, np.float64)
    return np.where(_bits(doubles, 0), values, np.nan) if doubles.null_count else values


def flags(array: Any) -> NDArray[np.bool_]:
    """With False for a null."""
    return _bits(array, 1) & _bits(array, 0) if array.null_count else _bits(array, 1)


def indices(encoded: Any) -> NDArray[np.int32]:
    """Give each cell's place in the dictionary, of an array with no nulls."""
    return _values(encoded.indices, np.int32)


def filtered(batch: dict[int, Any], keep: NDArray[np.bool_]) -> dict[int, Any]:
    if keep.all():
        return batch
    bits = pa.py_buffer(np.packbits(keep, bitorder="little"))
    mask = pa.Array.from_buffers(pa.bool_(), len(keep), [None, bits])
    return {at: cells.filter(mask) for at, cells in batch.items()}


def has_words(cells: Any) -> bool:
    """Tell quickly whether any cell begins otherwise than a number does."""
    text = np.frombuffer(cells.buffers()[2] or b"0", np.uint8)
    starts = np.frombuffer(cells.buffers()[1] or b"", np.int32, cells.offset + len(cells))[cells.offset :]
    firsts = text.take(starts, mode="clip")
    if ord("0") <= firsts.min(initial=ord("0")) and firsts.max(initial=0) <= ord("9"):
        return False
    return not _BEGINS_NUMBER[firsts].all()
