"""Copies the recorder's timeline into one stream: a session's, or the rolling view's."""

import errno
import math
import sqlite3
from collections import deque
from dataclasses import dataclass, field, replace

from ampdiff.core.blocks import Block, Gap, Marker, clip
from ampdiff.core.errors import InputError
from ampdiff.recorder.control import Command
from ampdiff.store.writer import StreamWriter

#: The last comes from sealing, which reads the stream back.
WRITE_ERRORS = (OSError, sqlite3.Error, InputError)

Piece = Block | Gap | Marker


@dataclass
class Recording:
    writer: StreamWriter
    #: On the recorder's clock.
    origin_s: float = 0.0
    end_s: float = math.inf
    #: Commands to answer once the stream is closed.
    waiting: list[Command] = field(default_factory=list)
    #: While it waits for a trigger, it writes nothing, and holds the last so many seconds.
    hold_s: float | None = None
    _held: deque[Piece] = field(default_factory=deque)

    def begin(self, after_s: float, duration_s: float | None) -> list[Piece]:
        """Stop waiting, and give back what was held. The stream starts so long after the wait began."""
        self.origin_s += after_s
        self.end_s = min(self.end_s, self.origin_s + (duration_s or math.inf))
        self.hold_s = None
        held = list(self._held)
        self._held.clear()
        return held

    def _hold(self, pieces: list[Piece], hold_s: float) -> None:
        self._held.extend(pieces)
        latest_s = max(map(_end_s, pieces), default=-math.inf)
        while self._held and _end_s(self._held[0]) < latest_s - hold_s:
            self._held.popleft()

    def write(self, pieces: list[Piece]) -> None:
        if self.hold_s is not None:
            self._hold(pieces, self.hold_s)
            return
        for piece in pieces:
            if isinstance(piece, Block):
                if (inside := clip(piece, self.origin_s, self.end_s)) is not None:
                    self.writer.append(replace(inside, start_s=inside.start_s - self.origin_s))
            elif isinstance(piece, Marker):
                if self.origin_s <= piece.time_s <= self.end_s:
                    self.writer.mark(piece.shifted(-self.origin_s))
            elif piece.start_s < piece.end_s:
                self.writer.skip_to(min(piece.end_s, self.end_s) - self.origin_s, piece.reason)
            elif piece.start_s >= self.origin_s:
                self.writer.add_gap(Gap(self.writer.end_s, self.writer.end_s, piece.reason))
        self.writer.commit()

    def complete(self) -> None:
        # The last fast sample may end a little short of the chosen end, which is no gap.
        if self.hold_s is None and self.end_s - self.origin_s - self.writer.end_s > 0.003:
            self.writer.skip_to(self.end_s - self.origin_s, "the meter's last samples did not arrive")
        self.writer.close()


def _end_s(piece: Piece) -> float:
    return piece.time_s if isinstance(piece, Marker) else piece.end_s


def write_failure(error: Exception) -> str:
    full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or "full" in str(error)
    return "the disk is full" if full else f"the disk is full or failing ({error})"
