"""Files that others have open, and folders on a network share."""

import errno
import itertools
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.systems import WINDOWS, windows_only

from ampdiff.core.errors import UnavailableError
from ampdiff.core.files import write_atomically
from ampdiff.lab.jobs import Job
from ampdiff.lab.plans import Plan
from ampdiff.recorder.control import Control
from ampdiff.store import database
from ampdiff.store.manifest import Manifest
from ampdiff.store.sessions import Store
from ampdiff.system import files


@pytest.fixture
def refuse_moves(monkeypatch):
    """Makes the next renames fail, as on Windows while a file is open. Wine lets such a folder move."""
    real = Path.replace

    def refuse(count):
        refusals = iter(range(count))

        def replace(source, target):
            if next(refusals, None) is not None:
                raise PermissionError(errno.EACCES, "Access is denied")
            return real(source, target)

        monkeypatch.setattr("ampdiff.system.WINDOWS", True)
        monkeypatch.setattr(Path, "replace", replace)
        monkeypatch.setattr(Path, "rename", replace)

    return refuse


def test_a_session_is_stored_and_deleted_though_it_is_open_for_a_moment(tmp_path, refuse_moves):
    store = Store(tmp_path)
    with store.draft("imported") as folder:
        Manifest(rails=[]).save(folder)
        refuse_moves(3)
    assert store.has("imported")

    refuse_moves(3)
    store.delete_by_id("imported")
    assert not store.has("imported")


def test_a_session_that_stays_open_is_kept_whole_and_the_error_says_why(tmp_path, refuse_moves, monkeypatch):
    store = Store(tmp_path)
    session = store.create(Manifest(rails=[]))
    monkeypatch.setattr(files, "_PATIENCE_S", 0.05)
    refuse_moves(10**9)

    with pytest.raises(UnavailableError) as caught:
        store.delete(session)

    assert "Close any program" in caught.value.hint
    assert store.get(session.id)


def test_a_job_and_a_session_are_read_though_they_are_being_replaced(tmp_path, monkeypatch):
    job = Job(folder=tmp_path / "job", plan=Plan(kind="check", title="first"), device={})
    job.folder.mkdir()
    job.save()
    session = Store(tmp_path).create(Manifest(rails=[], name="kept"))
    real, refusals = Path.read_bytes, itertools.cycle([True, True, False])

    def read_bytes(path):
        if next(refusals):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path)

    monkeypatch.setattr("ampdiff.system.WINDOWS", True)
    monkeypatch.setattr(Path, "read_bytes", read_bytes)
    assert Job.read(job.folder).plan.title == "first"
    assert Store(tmp_path).get(session.id).manifest.name == "kept"


@windows_only
def test_a_file_is_replaced_once_its_reader_is_done(tmp_path, monkeypatch):
    path = tmp_path / "job.json"
    path.write_text("old")
    with path.open() as reader:
        monkeypatch.setattr(
            files, "time", SimpleNamespace(monotonic=lambda: 0, sleep=lambda _: reader.close())
        )
        write_atomically(path, "new")
        assert reader.closed
    assert path.read_text() == "new"


def test_a_client_tries_again_when_the_recorders_journal_cannot_be_deleted(monkeypatch):
    refusal = sqlite3.OperationalError("disk I/O error")
    refusal.sqlite_errorname = "SQLITE_IOERR_DELETE"
    refusals = [refusal, refusal]

    class Connection(sqlite3.Connection):
        def executescript(self, script):
            if refusals:
                raise refusals.pop()
            return super().executescript(script)

    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Connection))
    control = Control("meter")
    with control.lock():
        assert control.send("stop", {}, 1) == 1
    assert not refusals


def test_a_database_is_read_by_a_path_that_starts_like_a_shares(tmp_path):
    folder = tmp_path / "100% 电流 #1"
    folder.mkdir()
    with closing(sqlite3.connect(folder / database.DATABASE)) as db:
        db.executescript(database.SCHEMA)
    # As in \\server\share, two separators come first. This form needs no server.
    doubled = Path(f"\\\\?\\{folder}" if WINDOWS else f"/{folder}")

    with database.reading(doubled) as db:
        assert db.execute("SELECT count(*) FROM samples").fetchone()[0] == 0
        with pytest.raises(sqlite3.OperationalError, match="readonly"):
            db.execute("DELETE FROM samples")
