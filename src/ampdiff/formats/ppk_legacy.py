"""The `.ppk` of Nordic's app before version 4: BSON options and two arrays, in one raw deflate stream."""

import io
import zlib
from collections.abc import Iterator
from typing import IO, Any

import bson
import numpy as np

from ampdiff.core.blocks import Block
from ampdiff.core.meter import MeterInfo
from ampdiff.formats.capture import (
    BLOCK_SAMPLES,
    Capture,
    Source,
    as_samples,
    damaged,
    no_samples,
    stated_rate,
)
from ampdiff.formats.ppk2 import digital_bits

_MOST_DOCUMENT_BYTES = 1 << 20
_PIECE_BYTES = 1 << 20


class _Inflated:
    """Reads forward through the stream, holding little of it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._inflater = file, zlib.decompressobj(-zlib.MAX_WBITS)
        self.position = 0

    def read(self, size: int) -> bytes:
        data = io.BytesIO()
        while data.tell() < size and not self._inflater.eof:
            packed = self._inflater.unconsumed_tail or self._file.read(1 << 16)
            if not data.write(self._inflater.decompress(packed, size - data.tell())) and not packed:
                break
        self.position += data.tell()
        return data.getvalue()

    def exactly(self, size: int) -> bytes:
        if len(data := self.read(size)) < size:
            raise damaged("it stops early")
        return data

    def skip_to(self, position: int) -> None:
        while self.position < position:
            self.exactly(min(position - self.position, _PIECE_BYTES))

    def document(self) -> dict[str, Any]:
        length = self.exactly(4)
        size = int.from_bytes(length, "little")
        if not 5 <= size <= _MOST_DOCUMENT_BYTES:
            raise damaged("it does not begin with the app's options")
        try:
            return bson.decode(length + self.exactly(size - 4))
        except bson.errors.InvalidBSON as error:
            raise damaged("its options cannot be read") from error


def read(source: Source) -> Capture:
    stream = _Inflated(source.resources.enter_context(source.path.open("rb")))
    options: Any = stream.document()
    if "version" in options:
        options = options.get("options")
    else:
        stream.document()
    if not isinstance(options, dict) or not isinstance(length_us := options.get("timestamp"), int | float):
        raise damaged("its options do not say how long it is")
    rate_hz = stated_rate(options.get("samplesPerSecond"))
    room = int.from_bytes(stream.exactly(4), "little") // 4
    recorded = length_us * rate_hz / 1e6 + 1e-6
    if not recorded >= 1 or not room:
        raise no_samples("the recording is empty")
    count, currents_at = int(min(recorded, room)), stream.position
    stream.skip_to(currents_at + 4 * room)
    has_logic, logic_at = int.from_bytes(stream.read(4), "little") >= 2 * count, stream.position

    def blocks() -> Iterator[Block]:
        with source.path.open("rb") as one, source.path.open("rb") as other:
            currents, logic = _Inflated(one), _Inflated(other)
            currents.skip_to(currents_at)
            logic.skip_to(logic_at * has_logic)
            for first in range(0, count, BLOCK_SAMPLES):
                size = min(BLOCK_SAMPLES, count - first)
                yield Block(
                    start_s=first / rate_hz,
                    interval_s=1 / rate_hz,
                    current_a=as_samples(np.frombuffer(currents.exactly(4 * size), "<f4"), 1e-6),
                    digital=digital_bits(np.frombuffer(logic.exactly(2 * size), "<u2"))
                    if has_logic
                    else None,
                )

    info = MeterInfo(
        model="Nordic .ppk", quantities=("current_a",), rate_hz=rate_hz, digital_lines=8 * has_logic
    )
    capture = Capture(info=info, duration_s=count / rate_hz, blocks=blocks, how={"units": {"current": "uA"}})
    if recorded >= room + 1:
        capture.warnings.append(
            "The recording outran the app's buffer: only its last part is here, and it may begin in the middle."
        )
    return capture
