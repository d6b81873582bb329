"""Ships what the fleet lacks. The database alone knows how far each stream has come, so a bench keeps no state."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from filelock import FileLock, Timeout

from ampdiff.answers.fleet import Synced
from ampdiff.core.errors import AmpdiffError, InputError, UnavailableError
from ampdiff.core.notes import Note, note
from ampdiff.fleet import records
from ampdiff.fleet.clickhouse import Database, EmptyFleetError, Row, Rows
from ampdiff.fleet.schema import KEY, MINUTE, SECOND
from ampdiff.fleet.summaries import summarise
from ampdiff.project.context import Context
from ampdiff.project.pins import pins
from ampdiff.project.project import Project
from ampdiff.store.sessions import Session

#: ClickHouse likes few, large inserts.
FOLLOW_EVERY_S = 10
_BATCH_ROWS = 250_000
_BATCH_STREAMS = 500
#: Whole minutes.
_CHUNK_S = 4 * 3600
_TURN_S = 600
_FINISHED = ("complete", "interrupted")
_LABELS = ("bench", "board", "batch")

_PROGRESS = """
SELECT stream, version, synced_s, state, pinned_at, bench, board, batch FROM sessions FINAL WHERE stream IN wanted
"""
_HELD = """
SELECT stream, groupArray(toUInt32(time)) AS times FROM seconds WHERE (stream, time) IN wanted GROUP BY stream
"""


@dataclass(frozen=True)
class _Piece:
    """A stretch of one stream, and its row as it will stand once that stretch has arrived."""

    seconds: Rows
    minutes: Rows
    row: Row


def sync(project: Project, on_progress: Callable[[float], None] = lambda fraction: None) -> Synced:
    with Database(Context(project)) as database:
        try:
            # Two at once would be right, but would do everything twice.
            with FileLock(project.make_data_folder() / "fleet.lock", timeout=_TURN_S):
                return _Pass(project, database).run(on_progress)
        except Timeout:
            hint = "Let it finish: it ships these sessions too."
            raise UnavailableError("Another sync of this project is still running.", hint=hint) from None


def follow(project: Project) -> Iterator[Synced | AmpdiffError]:
    """Sync again and again. Only a wrong configuration or login at the start ends it."""
    has_worked = False
    while True:
        try:
            yield sync(project)
            has_worked = True
        except AmpdiffError as error:
            if isinstance(error, InputError) and not has_worked:
                raise
            yield error
        time.sleep(FOLLOW_EVERY_S)


class _Pass:
    def __init__(self, project: Project, database: Database) -> None:
        self._project, self._database = project, database
        self._pins = {pin.session_id: pin.at for pin in pins(project)}
        self._batch: list[_Piece] = []
        self._seconds = 0
        self._sessions: set[str] = set()
        self._warnings: list[Note] = []

    def run(self, on_progress: Callable[[float], None]) -> Synced:
        sessions = self._project.store.sessions()
        progress = self._progress(sessions)
        total = len(sessions)
        while sessions:
            on_progress(1 - len(sessions) / total)
            session = sessions.pop()  # the oldest, whose streams are then let go
            for piece in self._readable(session, progress):
                self._batch.append(piece)
                if (
                    len(self._batch) >= _BATCH_STREAMS
                    or sum(len(p.seconds) for p in self._batch) >= _BATCH_ROWS
                ):
                    self._send()
        self._send()
        return Synced(
            sessions=len(self._sessions),
            seconds=self._seconds,
            url=self._database.settings.url,
            caveats=tuple(self._warnings),
        )

    def _progress(self, sessions: Sequence[Session]) -> dict[int, Row]:
        keys = [
            records.stream_key(session, rail.name) for session in sessions for rail in session.manifest.rails
        ]
        wanted = np.array([(key,) for key in keys or [0]], [("stream", KEY["stream"])])
        try:
            return {row["stream"]: row for row in self._database.select(_PROGRESS, wanted=wanted)}
        except EmptyFleetError:
            self._database.create()
            return {}

    def _readable(self, session: Session, progress: dict[int, Row]) -> Iterator[_Piece]:
        """Whatever is wrong with one session, it does not hold up the others."""
        try:
            for rail in session.manifest.rails:
                yield from self._pieces(
                    session, rail.name, progress.get(records.stream_key(session, rail.name), {})
                )
        except Exception as error:
            self._warnings.append(note("session_not_synced", session=session.id, why=str(error)))

    def _pieces(self, session: Session, meter: str, held: Row) -> Iterator[_Piece]:
        pinned_at = self._pins.get(session.id, 0.0)
        is_current = held.get("state") in _FINISHED and abs(held["pinned_at"] - pinned_at) < 0.01
        if is_current or meter not in session.streams:
            return
        stream, synced_s = session.streams[meter], held.get("synced_s", 0)
        # A growing stream's last second may still change.
        end_s = int(stream.written_s) - 1 if stream.state == "recording" else math.ceil(stream.written_s)
        if session.state == "recording" and end_s <= synced_s:
            return
        row: Row = records.record(session, meter) | {"pinned_at": pinned_at}
        row |= records.labels(self._database.settings, self._project.root, session)
        row |= {name: held[name] for name in _LABELS if held}
        version = max(time.time_ns() // 1000, held.get("version", 0))
        # The last minute may have been sent in part, and is replaced by a fuller one.
        for first in range(synced_s // 60 * 60, end_s, _CHUNK_S):
            stop = min(first + _CHUNK_S, end_s)
            seconds, minutes = summarise(stream, first, stop, key=row["stream"], time_zero=row["started_at"])
            new = seconds[seconds["time"] >= row["started_at"] + synced_s]
            yield _Piece(
                new, minutes, row | {"state": "syncing", "synced_s": stop, "version": version + stop}
            )
        last = {"synced_s": end_s, "version": version + end_s + 1}
        yield _Piece(np.empty(0, SECOND), np.empty(0, MINUTE), row | last)

    def _send(self) -> None:
        """The rows that record progress go last: whatever stops this, the next sync repeats what is in doubt."""
        batch, self._batch = self._batch, []
        if not batch:
            return
        seconds = self._missing(np.concatenate([piece.seconds for piece in batch]))
        self._database.insert("seconds", seconds)
        self._database.insert("minutes", np.concatenate([piece.minutes for piece in batch]))
        self._database.insert("sessions", list({piece.row["stream"]: piece.row for piece in batch}.values()))
        self._seconds += len(seconds)
        self._sessions |= {piece.row["session"] for piece in batch}

    def _missing(self, seconds: Rows) -> Rows:
        """Without those that a broken attempt delivered. The table drops doubles too, but only when it merges."""
        if len(seconds) == 0:
            return seconds
        for held in self._database.select(_HELD, wanted=seconds[["stream", "time"]].astype(KEY)):
            seconds = seconds[
                (seconds["stream"] != held["stream"]) | ~np.isin(seconds["time"], held["times"])
            ]
        return seconds
