"""A folder of sessions. Each has a manifest, and a stream for each rail."""

import copy
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from ampdiff.core.errors import InputError, UnavailableError
from ampdiff.core.files import links_in
from ampdiff.store.database import DATABASE, damaged
from ampdiff.store.manifest import FORMAT_VERSION, MANIFEST, NEWER, Manifest, Rail, made_at, read_manifest
from ampdiff.store.sealing import RESERVE
from ampdiff.store.stream import State, Stream
from ampdiff.system.files import move

__all__ = ["FORMAT_VERSION", "MANIFEST", "Manifest", "Rail", "Session", "Store", "new_id"]

_STARTING_S = 15


class Session:
    """A snapshot of a session: open it again to see what has been recorded since."""

    #: For a window of a session: how its edges were written, as in `@40s..70s`.
    suffix = ""
    _whole: "Session | None" = None

    def __init__(self, folder: Path) -> None:
        self.folder, self.id = folder, folder.name
        #: What is wrong with its manifest, of which the sound part is then used.
        self.damage: str | None
        # A clone can bring sessions along, and opening an unfinished one writes to it.
        if links := links_in(folder):
            self.damage = f"{links[0].name} is a link"
            self.manifest = Manifest(rails=[], created_at=made_at(folder))
        else:
            self.manifest, self.damage = read_manifest(folder)

    @property
    def is_newer(self) -> bool:
        return self.damage == NEWER

    def refuse_newer(self) -> None:
        if self.is_newer:
            message = f"Session {self.id} was stored by a newer ampdiff."
            raise InputError(message, hint="Upgrade ampdiff.", code="newer_format")

    @cached_property
    def streams(self) -> dict[str, Stream]:
        """By rail. One that was interrupted ends in a gap for as long as the others went on."""
        self.refuse_newer()
        if self.damage and not self.manifest.rails:
            raise damaged(self.folder, self.damage)
        folders = {rail.name: self.folder / rail.name for rail in self.manifest.rails}
        for folder in folders.values():
            for link in links_in(folder):
                raise damaged(folder, f"{link.name} is a link")
        streams = {
            name: Stream.open(folder) for name, folder in folders.items() if (folder / DATABASE).exists()
        }
        end_s = max((stream.end_s for stream in streams.values()), default=0.0)
        for rail in self.manifest.rails:
            if rail.name in streams:
                streams[rail.name].line_names = rail.digital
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
    def start_s(self) -> float:
        """Give 0, unless this is a window."""
        return min(stream.start_s for stream in self.streams.values()) if self.suffix else 0.0

    @property
    def end_s(self) -> float:
        return max((stream.end_s for stream in self.streams.values()), default=0.0)

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s

    @property
    def label(self) -> str:
        """What to call it in a sentence."""
        return (self.manifest.name or self.id) + self.suffix

    def size_bytes(self) -> int:
        total = 0
        for folder, _, names in os.walk(self.folder):
            for name in names:
                # A recorder removes files as it seals them.
                with suppress(OSError):
                    total += Path(folder, name).lstat().st_size
        return total

    def whole(self) -> "Session":
        return self._whole or self

    def window(self, start_s: float | None, end_s: float | None, suffix: str) -> "Session":
        """Give a part of it. Times still count from the start of the whole."""
        part = copy.copy(self)
        part.suffix = suffix
        part._whole = self
        part.streams = {name: stream.window(start_s, end_s) for name, stream in self.streams.items()}
        return part


class Store:
    """Nothing is made on disk until a session is."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def sessions(self) -> list[Session]:
        """Newest first. Only those whose manifest is sound, since they are chosen by what it says."""
        return [session for session in self.every() if not session.damage]

    def every(self) -> list[Session]:
        """Newest first, with the damaged ones and those of a newer format."""
        found = [Session(folder) for folder in self.folder.glob("[!.]*/") if self.has(folder.name)]
        return sorted(found, key=lambda session: session.manifest.created_at, reverse=True)

    def get(self, session_id: str) -> Session | None:
        """Raises for one whose manifest is damaged."""
        session = self.salvage(session_id)
        if session and session.damage:
            raise damaged(session.folder, session.damage)
        return session

    def salvage(self, session_id: str) -> Session | None:
        """As `get`, but a damaged one is given, with what can be read of it."""
        if not self.has(session_id):
            return None
        session = Session(self.folder / session_id)
        session.refuse_newer()
        return session

    def has(self, session_id: str) -> bool:
        """Also one that cannot be opened."""
        is_id = session_id.isascii() and session_id.replace("-", "").isalnum() and len(session_id) <= 100
        if not is_id:
            return False
        folder = self.folder / session_id
        # A new one has its folder a moment before its manifest.
        return (folder / MANIFEST).exists() or (
            folder.is_dir() and time.time() - made_at(folder) > _STARTING_S
        )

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
                    move(folder, self.folder / session_id)
                except OSError:
                    if self.get(session_id) is None:  # else another process stored the same thing first
                        raise
        finally:
            _remove_draft(folder)

    def _sweep_drafts(self) -> None:
        """Remove what killed imports left."""
        for folder in self.folder.glob(".draft-*/"):
            if Path(f"{folder}.lock").is_symlink():
                continue
            with suppress(Timeout):
                with FileLock(f"{folder}.lock", timeout=0):
                    pass
                _remove_draft(folder)

    def delete(self, session: Session) -> None:
        self.delete_by_id(session.id)

    def delete_by_id(self, session_id: str) -> None:
        try:
            doomed = move(self.folder / session_id, self.folder / f".draft-{secrets.token_hex(4)}")
        except PermissionError as error:
            raise UnavailableError(
                f"Session {session_id} cannot be deleted: {error.strerror}.",
                hint=f"Close any program that has a file open in {self.folder / session_id}, and check that"
                " you may write there.",
            ) from error
        if doomed.is_symlink():
            doomed.unlink()
        shutil.rmtree(doomed, ignore_errors=True)


def _remove_draft(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        Path(f"{folder}.lock").unlink()


def new_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"


def is_id(text: str) -> bool:
    return bool(re.fullmatch(r"\d{8}-\d{6}-[0-9a-f]{4}", text))
