"""A folder of sessions. Each has a manifest, and a stream for each rail."""

import json
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ampdiff.core.errors import InputError
from ampdiff.core.files import known_fields, write_atomically
from ampdiff.core.version import __version__
from ampdiff.store.database import DATABASE, damaged
from ampdiff.store.sealing import RESERVE
from ampdiff.store.stream import State, Stream

FORMAT_VERSION = 1
MANIFEST = "session.json"
_STARTING_S = 15


@dataclass(frozen=True, kw_only=True)
class Rail:
    """One meter's part in a session. Its stream is in the folder of the same name."""

    name: str
    driver: str | None = None
    description: str = ""
    fed_by: str | None = None
    #: The recorder's folder name, through which a client reaches a running session.
    device: str | None = None


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """What is known about a session apart from its samples."""

    rails: list[Rail]
    name: str | None = None
    #: Unix time of the session's time zero, if known.
    started_at: float | None = None
    planned_s: float | None = None
    #: Commit, dirty state, mode and the like, as JSON values.
    provenance: dict[str, Any] = field(default_factory=dict)
    #: For an imported file: its path, and how it was read.
    source: dict[str, Any] | None = None
    warnings: list[str] = field(default_factory=list)
    created_at: float = field(default_factory=time.time)
    ampdiff_version: str = __version__

    def save(self, folder: Path) -> None:
        stored = {"format": FORMAT_VERSION} | asdict(self)
        write_atomically(folder / MANIFEST, json.dumps(stored, indent=1, ensure_ascii=False))


class Session:
    """A snapshot of a session: open it again to see what has been recorded since."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.id = folder, folder.name
        try:
            stored = json.loads((folder / MANIFEST).read_bytes())
            if stored["format"] > FORMAT_VERSION:
                raise InputError(
                    f"Session {self.id} was stored by a newer ampdiff.",
                    hint="Upgrade ampdiff.",
                    code="newer_format",
                )
            rails = [Rail(**known_fields(Rail, rail)) for rail in stored["rails"]]
            self.manifest = Manifest(**known_fields(Manifest, stored | {"rails": rails}))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise damaged(folder, error) from error

    @cached_property
    def streams(self) -> dict[str, Stream]:
        """By rail. One that was interrupted ends in a gap for as long as the others went on."""
        folders = {rail.name: self.folder / rail.name for rail in self.manifest.rails}
        streams = {
            name: Stream.open(folder) for name, folder in folders.items() if (folder / DATABASE).exists()
        }
        end_s = max((stream.end_s for stream in streams.values()), default=0.0)
        for stream in streams.values():
            if stream.state == "interrupted":
                stream.end_s = end_s
        return streams

    @property
    def state(self) -> State:
        states = {stream.state for stream in self.streams.values()}
        if len(self.streams) < len(self.manifest.rails):
            states.add(
                "recording" if 0 <= time.time() - self.manifest.created_at < _STARTING_S else "interrupted"
            )
        return (
            "recording" if "recording" in states else "interrupted" if "interrupted" in states else "complete"
        )

    def is_recording(self) -> bool:
        """False for a damaged session too."""
        with suppress(InputError):
            return self.state == "recording"
        return False

    def may_be_recording(self) -> bool:
        """Opens no database, so it can be asked of thousands. False once the streams are being closed."""
        return 0 <= time.time() - self.manifest.created_at < _STARTING_S or any(
            (self.folder / rail.name / RESERVE).exists() for rail in self.manifest.rails
        )

    @property
    def duration_s(self) -> float:
        return max((stream.end_s for stream in self.streams.values()), default=0.0)

    @property
    def label(self) -> str:
        """What to call it in a sentence."""
        return self.manifest.name or self.id


class Store:
    """Nothing is made on disk until a session is."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def sessions(self) -> list[Session]:
        """Newest first. One that cannot be opened does not hide the rest; `get` says what is wrong."""
        found = []
        for manifest in self.folder.glob(f"[!.]*/{MANIFEST}"):
            with suppress(InputError):
                found.append(Session(manifest.parent))
        return sorted(found, key=lambda session: session.manifest.created_at, reverse=True)

    def get(self, session_id: str) -> Session | None:
        return Session(self.folder / session_id) if self.has(session_id) else None

    def has(self, session_id: str) -> bool:
        """Also one that cannot be opened."""
        is_id = session_id.isascii() and session_id.replace("-", "").isalnum() and len(session_id) <= 100
        return is_id and (self.folder / session_id / MANIFEST).exists()

    def create(self, manifest: Manifest) -> Session:
        """A session whose streams are about to be written."""
        folder = self.folder / new_id()
        manifest.save(folder)
        return Session(folder)

    @contextmanager
    def draft(self, session_id: str) -> Iterator[Path]:
        """A hidden folder that becomes the session only if the block ends well. Save a manifest in it."""
        self._sweep_drafts()
        folder = self.folder / f".draft-{secrets.token_hex(4)}"
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(f"{folder}.lock"):
                folder.mkdir()
                yield folder
                try:
                    folder.rename(self.folder / session_id)
                except OSError:
                    if self.get(session_id) is None:  # else another process stored the same thing first
                        raise
        finally:
            _remove_draft(folder)

    def _sweep_drafts(self) -> None:
        """Remove what killed imports left."""
        for folder in self.folder.glob(".draft-*/"):
            with suppress(Timeout):
                with FileLock(f"{folder}.lock", timeout=0):
                    pass
                _remove_draft(folder)

    def delete(self, session: Session) -> None:
        self.delete_by_id(session.id)

    def delete_by_id(self, session_id: str) -> None:
        doomed = (self.folder / session_id).rename(self.folder / f".draft-{secrets.token_hex(4)}")
        shutil.rmtree(doomed, ignore_errors=True)


def _remove_draft(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        Path(f"{folder}.lock").unlink()


def new_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
