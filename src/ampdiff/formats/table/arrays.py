"""Between Arrow, NumPy and lists, by way of DLPack and buffers.

pyarrow's own conversions import pandas where it is installed, which takes longer than reading most files.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def strings(texts: Sequence[str]) -> Any:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def from_numpy(values: NDArray[Any]) -> Any:
    """Share an array of numbers with Arrow."""
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def to_numpy(array: Any) -> NDArray[np.float64]:
    """With NaN for a null."""
    doubles = array.cast(pa.float64(), safe=False)
    if doubles.null_count:
        doubles = doubles.fill_null(from_numpy(np.array([np.nan]))[0])
    return np.from_dlpack(doubles).view(np.float64)


def flags(array: Any) -> NDArray[np.bool_]:
    """With False for a null."""
    known = pc.and_kleene(array, array.is_valid())
    return np.from_dlpack(known.cast(pa.uint8())).astype(bool)


def filtered(batch: dict[int, Any], keep: NDArray[np.bool_]) -> dict[int, Any]:
    if keep.all():
        return batch
    mask = from_numpy(keep.view(np.uint8)).cast(pa.bool_())
    return {at: cells.filter(mask) for at, cells in batch.items()}


def may_hold(cells: Any, text: bytes) -> bool:
    """Search all the cells' bytes at once, which is many times faster than searching each cell."""
    return text in bytes(cells.buffers()[2] or b"")


def has_words(cells: Any) -> bool:
    """Tell quickly whether any cell begins otherwise than a number does."""
    text = np.frombuffer(cells.buffers()[2] or b"0", np.uint8)
    starts = np.frombuffer(cells.buffers()[1] or b"", np.int32, cells.offset + len(cells))[cells.offset :]
    firsts = text.take(starts, mode="clip").tobytes()
    return bool(firsts.translate(None, delete=b"0123456789+-."))
