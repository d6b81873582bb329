"""The folder through which a recorder and its clients talk: a lock, a status, and commands that expire.

It lies under `~/.ampdiff/devices/`, keyed by the device's identity, and is found from the home folder alone, since MCP
hosts drop other variables. The lock ends with the process, which a pid file does not. Commands are rows in SQLite, so
there is no socket to secure, and they expire, so a stale "power on" never fires.
"""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from ampdiff.core.errors import AmpdiffError, DeniedError, InputError, UnavailableError
from ampdiff.core.files import known_fields, user_folder
from ampdiff.recorder.latest import LatestReading

#: Raised when a client and a recorder of different versions would misread each other.
PROTOCOL = 1

_SCHEMA = """
CREATE TABLE IF NOT EXISTS status (id INTEGER PRIMARY KEY, json TEXT);
CREATE TABLE IF NOT EXISTS commands (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, arguments TEXT, expires REAL, expires_wall REAL,
    claimed INTEGER DEFAULT 0, reply TEXT);
"""
#: Several hundred commands, which is more than are kept at once.
_SPARE_BYTES = 100_000
#: A try fails only in a race, which a few in a thousand lose on a busy recorder.
_SET_UP_TRIES = 5
_ERRORS = {kind.status: kind for kind in (InputError, UnavailableError, DeniedError)}


@dataclass(kw_only=True)
class Status:
    """What a recorder says of itself. Times are on `time.monotonic`, which all processes share."""

    pid: int
    config_path: str
    meter: str
    fingerprint: str
    version: str
    protocol: int = PROTOCOL
    heartbeat: float = 0.0
    started: float = 0.0
    #: Unix time of the rolling view's time zero.
    epoch: float = 0.0
    #: Why the meter gives nothing, as `pack_error` writes it, and when that was last seen.
    error: dict[str, str] | None = None
    failed_at: float = 0.0
    connected: bool = False
    info: dict[str, Any] = field(default_factory=dict)
    output: str | None = None
    #: What the supply is set to, as the fields of `Output`.
    supply: dict[str, Any] = field(default_factory=dict)
    #: It counts as current until `fresh_until`.
    reading: LatestReading | None = None
    fresh_until: float = 0.0
    sessions: list[str] = field(default_factory=list)
    powering: bool = False
    sample_bytes_per_s: float = 0.0
    summary_bytes_per_s: float = 0.0
    tied_to_host: bool = False
    #: Why the firmware's log port cannot be read.
    log_fault: str | None = None
    #: The `folder_identity` of its project.
    folder_id: str | None = None

    @property
    def busy(self) -> bool:
        return bool(self.sessions) or self.powering


@dataclass(frozen=True)
class Command:
    id: int
    name: str
    arguments: dict[str, Any]
    expires: float
    expires_wall: float

    @property
    def expired(self) -> bool:
        # The monotonic clock stands still while a computer sleeps, and the wall clock can be set back.
        return time.monotonic() > self.expires or time.time() > self.expires_wall


def folder_identity(folder: Path) -> str | None:
    """Stays the same when the folder is renamed."""
    with suppress(OSError):
        found = folder.stat()
        return f"{found.st_dev}:{found.st_ino}" if found.st_ino else None
    return None


def pack_error(error: AmpdiffError) -> dict[str, str]:
    return {name: getattr(error, name) for name in ("status", "message", "hint", "model_hint", "code")}


def unpack_error(packed: dict[str, Any], prefix: str = "") -> AmpdiffError:
    kind = _ERRORS.get(packed["status"], AmpdiffError)
    return kind(
        prefix + packed["message"],
        hint=packed["hint"],
        code=packed["code"],
        model_hint=packed.get("model_hint"),
    )


def _set_up(db: sqlite3.Connection) -> None:
    for tries_left in reversed(range(_SET_UP_TRIES)):
        try:
            # A journal that is kept needs no new space, so commands still work on a full disk.
            db.executescript(f"PRAGMA journal_mode=PERSIST; PRAGMA synchronous=OFF; {_SCHEMA}")
            return
        except sqlite3.OperationalError as error:
            # Until then SQLite may try to delete the journal, which Windows refuses while the recorder has it open.
            if error.sqlite_errorname != "SQLITE_IOERR_DELETE" or not tries_left:
                raise


class Control:
    def __init__(self, device: str) -> None:
        self.device = device
        self.folder = user_folder() / "devices" / device
        self.view_folder = self.folder / "view"
        self.log = self.folder / "recorder.log"
        #: Clients touch this file, and a recorder that sees no touch for a while exits.
        self.doorbell = self.folder / "client"
        #: There from when a client spawns a recorder until that holds the lock.
        self.starting = self.folder / "starting"
        #: There from when a person frees the port until a client opens it again. An open dashboard keeps off.
        self.released = self.folder / "released"
        self._database = self.folder / "control.db"
        self._kept: sqlite3.Connection | None = None

    @classmethod
    def every(cls) -> list["Control"]:
        return [cls(path.parent.name) for path in (user_folder() / "devices").glob("*/control.db")]

    def lock(self) -> FileLock:
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        return FileLock(self.folder / "owner.lock", thread_local=False)

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """For the recorder's thread: opening the database costs more than anything that it does there."""
        with self._open() as self._kept:
            yield

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        with nullcontext(self._kept) if self._kept else self._open() as db, db:
            yield db

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._database, timeout=1)) as db:
            _set_up(db)
            yield db

    def claim_start(self, starting_s: float) -> bool:
        """Whether it falls to the caller, who holds the lock, to start a recorder."""
        if self.is_starting(starting_s):
            return False
        self.starting.touch()
        self.released.unlink(missing_ok=True)
        return True

    def is_starting(self, starting_s: float) -> bool:
        with suppress(FileNotFoundError):
            return 0 <= time.time() - self.starting.stat().st_mtime < starting_s
        return False

    def exists(self) -> bool:
        return self._database.exists()

    def reset(self) -> None:
        """Forget a previous recorder. The caller holds the lock."""
        try:
            with self._connect() as db:
                db.execute("DELETE FROM status")
                db.execute("DELETE FROM commands WHERE reply IS NULL")
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname not in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                raise
            self._database.unlink()

    def reserve_room(self) -> None:
        """Grow the database and its journal now, so that a supply can be put back on a full disk."""
        with suppress(sqlite3.OperationalError):
            for step in (
                "CREATE TABLE IF NOT EXISTS spare (id INTEGER PRIMARY KEY, room BLOB)",
                f"REPLACE INTO spare VALUES (0, zeroblob({_SPARE_BYTES}))",
                f"UPDATE spare SET room = randomblob({_SPARE_BYTES}) WHERE id = 0",
                "DELETE FROM spare WHERE id = 0",
            ):
                with self._connect() as db:
                    db.execute(step)

    def publish(self, status: Status) -> None:
        with self._connect() as db:
            db.execute("REPLACE INTO status VALUES (1, ?)", (json.dumps(status, default=vars),))

    def status(self) -> Status | None:
        with self._connect() as db:
            row = db.execute("SELECT json FROM status").fetchone()
        if row is None:
            return None
        known = known_fields(Status, json.loads(row[0]))
        if reading := known.get("reading"):
            known["reading"] = LatestReading(**known_fields(LatestReading, reading))
        return Status(**known)

    def send(self, name: str, arguments: dict[str, Any], lifetime_s: float) -> int:
        expiry = (time.monotonic() + lifetime_s, time.time() + lifetime_s)
        with self._connect() as db:
            db.execute("DELETE FROM commands WHERE expires_wall < ?", (time.time() - 600,))
            insert = "INSERT INTO commands (name, arguments, expires, expires_wall) VALUES (?, ?, ?, ?)"
            return db.execute(insert, (name, json.dumps(arguments), *expiry)).lastrowid or 0

    def claim(self) -> list[Command]:
        waiting = (
            "SELECT id, name, arguments, expires, expires_wall FROM commands WHERE NOT claimed ORDER BY id"
        )
        claim = "UPDATE commands SET claimed = 1 WHERE id = ?"
        with self._connect() as db:
            rows = [row for row in db.execute(waiting).fetchall() if db.execute(claim, row[:1]).rowcount]
        return [Command(row[0], row[1], json.loads(row[2]), row[3], row[4]) for row in rows]

    def answer(self, command: Command, outcome: dict[str, Any] | AmpdiffError) -> None:
        reply = {"error": pack_error(outcome)} if isinstance(outcome, AmpdiffError) else {"result": outcome}
        with self._connect() as db:
            db.execute("UPDATE commands SET reply = ? WHERE id = ?", (json.dumps(reply), command.id))

    def reply(self, command_id: int) -> dict[str, Any] | None:
        with self._connect() as db:
            row = db.execute("SELECT reply FROM commands WHERE id = ?", (command_id,)).fetchone()
        return json.loads(row[0]) if row and row[0] else None

    def withdraw(self, command_id: int) -> bool:
        """Whether the command was taken back before the recorder saw it."""
        with suppress(sqlite3.OperationalError), self._connect() as db:
            return bool(
                db.execute("DELETE FROM commands WHERE id = ? AND NOT claimed", (command_id,)).rowcount
            )
        return False
