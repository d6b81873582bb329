"""Borrows a meter from its recorder, and saves a dialogue with it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import Timeout

from ampdiff.core.errors import InputError, UnavailableError
from ampdiff.core.files import write_atomically
from ampdiff.core.tables import read_toml
from ampdiff.drivers.dialogue import as_document, hold_dialogue
from ampdiff.recorder.client import MeterLink
from ampdiff.recorder.control import Control

#: A client that only looks whether a recorder runs holds its lock for far less.
_LOCK_WAIT_S = 1.0


def save_dialogue(link: MeterLink, path: Path) -> bool:
    """Return False where nothing was heard from the meter, so that there is nothing to save."""
    if path.suffix.lower() != ".json" or path.exists():
        fault = "exists already" if path.exists() else "does not end in .json"
        raise InputError(f"{path} {fault}.", hint=f"Name a new file, such as {link.name}-dialogue.json.")
    table = read_toml(link.meter.config_path)["meters"][link.name]
    with _borrowed(link):
        # A copy of the meter has a driver of its own, so the link's stays unopened.
        dialogue = hold_dialogue(replace(link.meter).driver)
    if dialogue.connection is None or not dialogue.connection.said_by("meter"):
        return False
    try:
        write_atomically(path, json.dumps(as_document(dialogue, table), indent=1, ensure_ascii=False) + "\n")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.", hint="Choose another folder.") from error
    return True


@contextmanager
def _borrowed(link: MeterLink) -> Iterator[None]:
    """A dialogue starts as the meter is opened, so an idle recorder has to let go of it first."""
    busy = UnavailableError(
        f"{link.name} is logging, powering a target or in another project's use, and a dialogue must reopen it.",
        hint=f"Nothing was changed. Wait, or run `ampdiff release {link.name}`.",
        code="meter_busy",
    )
    if (status := link.status()) and not (link.is_ours(status) and link.stop_recorder(even_if_busy=False)):
        raise busy
    lock = Control(link.meter.device).lock()
    try:
        lock.acquire(timeout=_LOCK_WAIT_S)
    except Timeout:
        raise busy from None
    try:
        yield
    finally:
        lock.release()
