"""Holds a short dialogue with a meter, in the form that the contract suite replays."""

import math
import platform
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ampdiff.core.blocks import Block
from ampdiff.core.errors import AmpdiffError, InputError
from ampdiff.core.meter import QUANTITIES
from ampdiff.core.version import __version__
from ampdiff.drivers import tap
from ampdiff.drivers.base import Driver, Reading
from ampdiff.drivers.masking import masked_messages, masked_table, secrets_of

FORMAT = 1
#: Enough to show framing across reads, in a file small enough to attach to a report.
_ENOUGH_READS, _ENOUGH_BYTES = 5, 64_000
_LONGEST_S = 15.0
_POLL_TIMEOUT_S, _READ_TIMEOUT_S = 2.0, 0.1
#: A meter that is polled rarely is hurried to this pace. A request limit is kept by its link.
_LONGEST_PAUSE_S = 1.0


@dataclass
class Dialogue:
    connection: tap.Connection | None = None
    #: What the driver made of it.
    pieces: list[Block | Reading] = field(default_factory=list)
    #: The code of the error that ended it.
    problem: str | None = None


def hold_dialogue(driver: Driver) -> Dialogue:
    """Open the meter, read it a few times and close it. No output is switched."""
    dialogue = Dialogue()
    with tap.listening() as connections:
        try:
            driver.open()
            if connections:
                _read_some(driver, connections, dialogue)
        except Exception as error:  # Bytes that break a driver are the ones most worth keeping.
            dialogue.problem = error.code if isinstance(error, AmpdiffError) else type(error).__name__
        finally:
            driver.close()
    if not connections and dialogue.problem is None:
        raise InputError(
            f"There is no dialogue to save: no bytes from {driver.info.model} pass through ampdiff's own links.",
            hint="Leave out --save. To share what it measures, use `ampdiff record` and `ampdiff export`.",
        )
    # A driver may try several ports. The last that spoke is the meter's.
    answered = [connection for connection in connections if connection.said_by("meter")]
    dialogue.connection = next(reversed(answered or connections), None)
    return dialogue


def _read_some(driver: Driver, connections: list[tap.Connection], dialogue: Dialogue) -> None:
    started = heard_at = time.monotonic()
    while not _is_enough(dialogue, connections[-1]) and time.monotonic() - started < _LONGEST_S:
        if driver.poll_interval_s is None:
            piece = driver.read(_READ_TIMEOUT_S)
        else:
            time.sleep(min(driver.poll_interval_s, _LONGEST_PAUSE_S))
            piece = driver.read(_POLL_TIMEOUT_S)
        if piece is not None:
            dialogue.pieces.append(piece)
            heard_at = time.monotonic()
        elif time.monotonic() - heard_at > driver.silence_s:
            break
    if not dialogue.pieces:
        dialogue.problem = "silent"
    elif driver.poll_interval_s is None:
        _take_backlog(driver, connections[-1], dialogue)


def _is_enough(dialogue: Dialogue, connection: tap.Connection) -> bool:
    size = sum(len(message.data) for message in connection.messages)
    return len(dialogue.pieces) >= _ENOUGH_READS or (bool(dialogue.pieces) and size >= _ENOUGH_BYTES)


def _take_backlog(driver: Driver, connection: tap.Connection, dialogue: Dialogue) -> None:
    """Read what the driver has decoded and still holds, so that the pieces are all that the bytes give."""
    count = len(connection.messages)
    while (piece := driver.read(_READ_TIMEOUT_S)) is not None and len(connection.messages) == count:
        dialogue.pieces.append(piece)
    del connection.messages[count:]


def samples_of(pieces: Sequence[Block | Reading]) -> np.ndarray[Any, np.dtype[np.float64]]:
    """A row for each of `QUANTITIES`, with NaN for what was not measured."""
    columns = [np.empty((len(QUANTITIES), 0))]
    for piece in pieces:
        column = np.full((len(QUANTITIES), len(piece) if isinstance(piece, Block) else 1), math.nan)
        for row, quantity in enumerate(QUANTITIES):
            if (values := getattr(piece, quantity)) is not None:
                column[row] = values
        columns.append(column)
    return np.concatenate(columns, axis=1)


def means_of(pieces: Sequence[Block | Reading], last: int) -> dict[str, float]:
    """The mean of each quantity over the last samples."""
    rows = (row[np.isfinite(row)] for row in samples_of(pieces)[:, -last:])
    return {quantity: float(row.mean()) for quantity, row in zip(QUANTITIES, rows, strict=True) if len(row)}


def as_document(dialogue: Dialogue, table: Mapping[str, Any]) -> dict[str, Any]:
    """`table` is the meter's entry, as its file has it."""
    assert dialogue.connection is not None
    count = samples_of(dialogue.pieces).shape[1]
    # Whether a first line or reply counts depends on timing, so the means leave it out.
    averaged = count - 1 if count > 1 else count
    return {
        "format": FORMAT,
        "ampdiff": __version__,
        "system": platform.system(),
        "link": dialogue.connection.kind,
        "settings": masked_table(table),
        "problem": dialogue.problem,
        "samples": count,
        "averaged": averaged,
        "means": means_of(dialogue.pieces, averaged),
        "messages": [_entry(message) for message in masked_messages(dialogue.connection, secrets_of(table))],
    }


def _entry(message: tap.Message) -> dict[str, Any]:
    """Text is written as text, so that its owner can read it before sharing it."""
    text = message.data.decode(errors="replace")
    is_text = all(letter in "\r\n\t" or (letter.isprintable() and letter != "\ufffd") for letter in text)
    entry = {
        "time_s": round(message.time_s, 3),
        "from": message.speaker,
        "address": message.address,
        "status": message.status,
        "retained": message.retained or None,
        "text" if is_text else "hex": text if is_text else message.data.hex(),
    }
    return {key: value for key, value in entry.items() if value is not None}
