"""Owns one meter: keeps its rolling view, writes its sessions, and obeys its clients' commands."""

import logging
import math
import os
import shutil
import sqlite3
import threading
import time
from collections import deque
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ampdiff.core.blocks import Marker
from ampdiff.core.errors import AmpdiffError, InputError
from ampdiff.core.grants import is_recorded
from ampdiff.core.version import __version__
from ampdiff.drivers.meters import Meter
from ampdiff.recorder.admission import meter_grant
from ampdiff.recorder.control import Command, Control, Status, folder_identity
from ampdiff.recorder.recording import WRITE_ERRORS, Piece, Recording, write_failure
from ampdiff.recorder.source import Source
from ampdiff.store.writer import StreamWriter
from ampdiff.system.awake import StayAwake
from ampdiff.system.clock import precise_time
from ampdiff.system.processes import is_tied_to_host

IDLE_EXIT_S = 60.0
#: A meter that refused us is tried afresh by the next client, whose settings may be mended.
_REFUSED_EXIT_S = 3.0
#: Trust for one run must not go on sending a secret long after it. This outlasts a read's wait for a cold meter.
_RUN_TRUST_EXIT_S = 5.0
_COMMIT_EVERY_S = 0.5
_PUBLISH_EVERY_S = 0.1
_VIEW_S = 3600.0
_VIEW_SAMPLES_S = 70.0
_BACKLOG_COMMITS = 8
_LAST_SAMPLES_WAIT_S = 1.0
#: A trigger is noticed in another process, at most this long after its moment.
_TRIGGER_DELAY_S = 15.0

_log = logging.getLogger(__name__)


class Recorder:
    """The caller holds the device's lock for as long as `run` runs."""

    def __init__(self, meter: Meter, control: Control, shutdown: threading.Event, *, tick_s: float) -> None:
        self._control, self._shutdown, self._tick_s = control, shutdown, tick_s
        self._status = Status(
            pid=os.getpid(),
            config_path=str(meter.config_path),
            folder_id=folder_identity(meter.config_path.parent),
            meter=meter.name,
            fingerprint=meter.fingerprint,
            version=__version__,
            started=time.monotonic(),
            tied_to_host=is_tied_to_host(),
        )
        self._source = Source(meter, self._status)
        self._sessions: dict[str, Recording] = {}
        # A session starts when its client says, which is a moment before the command arrives.
        self._backlog: deque[list[Piece]] = deque(maxlen=_BACKLOG_COMMITS)
        self._awake = StayAwake()
        self._released = False
        grant = meter_grant(meter)
        self._is_trusted_for_a_run = grant is not None and not is_recorded(grant)
        self._last_ring = 0
        self._wanted_at = self._committed_at = self._pruned_at = time.monotonic()
        shutil.rmtree(control.view_folder, ignore_errors=True)
        self._view: Recording | None = None
        with suppress(*WRITE_ERRORS):
            self._view = Recording(StreamWriter(control.view_folder, meter.driver.info, durable=False))

    def run(self) -> None:
        self._source.start()
        try:
            while not (self._released or self._shutdown.is_set() or self._is_idle()):
                # A client frozen in mid-write, or a full disk, can block the control database for a while.
                with suppress(sqlite3.OperationalError):
                    self._tick()
                self._shutdown.wait(self._tick_s)
            self._commit(everything=True)
        finally:
            reason = "the recorder failed" if self._control.exists() else "the recorder's folder was deleted"
            for session in self._sessions.values():
                session.writer.abandon("the recorder was told to exit" if self._shutdown.is_set() else reason)
            self._source.stop()
            self._awake.set(False)
            if self._view:
                self._view.writer.abandon("exited")
            shutil.rmtree(self._control.view_folder, ignore_errors=True)

    def _tick(self) -> None:
        self._source.handle_events()
        now_s = self._source.clock.now()
        ending = any(session.end_s <= now_s for session in self._sessions.values())
        # With no session, only the view is written, and its readers ask for a flush.
        every_s = _COMMIT_EVERY_S if self._sessions else max(_COMMIT_EVERY_S, 10 * self._tick_s)
        if ending or time.monotonic() - self._committed_at >= every_s:
            self._commit(everything=ending)
        if time.monotonic() - self._status.heartbeat >= _PUBLISH_EVERY_S:
            self._publish()
        for command in self._control.claim():
            if not command.expired:
                self._obey(command)

    def _is_idle(self) -> bool:
        if not self._control.exists():
            # No client can reach it any more, so only a session that ends by itself is worth finishing.
            return all(math.isinf(session.end_s) for session in self._sessions.values())
        now = time.monotonic()
        try:
            ring = self._control.doorbell.stat().st_mtime_ns
        except FileNotFoundError:
            ring = self._last_ring
        if self._sessions or self._status.powering or self._source.awaits_power:
            self._wanted_at = now
        elif self._status.error and self._status.error["status"] != "unavailable":
            return now - self._status.failed_at > _REFUSED_EXIT_S
        elif ring != self._last_ring:
            self._wanted_at, self._last_ring = now, ring
        return now - self._wanted_at > (_RUN_TRUST_EXIT_S if self._is_trusted_for_a_run else IDLE_EXIT_S)

    def _publish(self) -> None:
        self._source.refresh_status()
        self._status.sessions = list(self._sessions)
        self._status.heartbeat = time.monotonic()
        self._awake.set(bool(self._sessions))
        self._control.publish(self._status)

    def _answer(self, command: Command, outcome: dict[str, Any] | AmpdiffError) -> None:
        """The status goes first, so that a client which has its answer sees the effect."""
        with suppress(sqlite3.OperationalError):
            self._publish()
            self._control.answer(command, outcome)

    def _commit(self, *, everything: bool = False) -> None:
        self._committed_at = time.monotonic()
        pieces = self._source.drain(everything=everything)
        self._backlog.append(pieces)
        for session_id in list(self._sessions):
            self._write_session(session_id, pieces)
        try:
            self._write_view(pieces)
        except WRITE_ERRORS as error:
            _log.error("The rolling view stopped: %s", write_failure(error))
            assert self._view is not None
            self._view.writer.abandon("failed")
            self._view = None
            shutil.rmtree(self._control.view_folder, ignore_errors=True)

    def _write(self, recording: Recording, pieces: list[Piece]) -> None:
        if recording.writer.info != self._source.timeline.info:
            recording.writer.describe(self._source.timeline.info)
        recording.write(pieces)

    def _write_session(self, session_id: str, pieces: list[Piece]) -> None:
        session = self._sessions[session_id]
        try:
            # Writes to a deleted file succeed, and would go on unseen.
            session.writer.folder.stat()
            self._write(session, pieces)
            all_arrived = self._source.timeline.end_s >= session.end_s - 1e-6
            if not all_arrived and self._source.clock.now() < session.end_s + _LAST_SAMPLES_WAIT_S:
                return
            session.complete()
        except WRITE_ERRORS as error:
            _log.error("Session %s stopped: %s", session_id, error)
            session.writer.abandon(write_failure(error))
        del self._sessions[session_id]
        for command in session.waiting:
            self._answer(command, {})

    def _write_view(self, pieces: list[Piece]) -> None:
        if self._view is None:
            return
        writer = self._view.writer
        if time.monotonic() - self._pruned_at > 10:
            self._pruned_at = time.monotonic()
            writer.forget(before_s=writer.end_s - _VIEW_S, samples_before_s=writer.end_s - _VIEW_SAMPLES_S)
        self._write(self._view, pieces)
        if writer.covered_s:
            self._status.sample_bytes_per_s = writer.sample_bytes / writer.covered_s
            self._status.summary_bytes_per_s = writer.summary_bytes / writer.covered_s

    def _obey(self, command: Command) -> None:
        arguments = command.arguments
        time_s = self._source.clock.from_monotonic(arguments.get("monotonic", precise_time()))
        match command.name:
            case "start" if self._source.plays_recording and not self._sessions:
                self._source.rewind(partial(self._start, command))
            case "start":
                self._start(command, time_s, math.inf)
            case "begin" if (
                session := self._sessions.get(arguments["session"])
            ) and session.hold_s is not None:
                self._begin(arguments["session"], arguments)
                self._answer(command, {})
            case "stop" if session := self._sessions.get(arguments["session"]):
                if "label" in arguments:
                    with suppress(*WRITE_ERRORS):  # the next write will report it
                        session.write([_trigger_mark(session, arguments)])
                session.end_s = min(session.end_s, max(time_s, session.origin_s))
                session.waiting.append(command)
            case "stop" | "begin":
                self._answer(command, {})
            case "mark":
                self._source.mark(Marker(time_s, arguments["label"], arguments["kind"]))
                self._commit()
                self._answer(
                    command, {key: time_s - session.origin_s for key, session in self._sessions.items()}
                )
            case "flush":
                self._commit(everything=True)
                self._answer(command, {})
            case "lend_log":
                self._source.lend_log(arguments["seconds"])
                self._answer(command, {})
            case "switch":
                self._source.switch(command, self._answer)
            case "exit":
                self._released = arguments["even_if_busy"] or not (self._sessions or self._status.powering)
                for session in self._sessions.values() if self._released else ():
                    session.end_s = min(session.end_s, max(self._source.timeline.end_s, session.origin_s))
                self._answer(command, {"exiting": self._released})
            case _:
                hint = "It was started by another version of ampdiff. Run `ampdiff release` once it is idle."
                self._answer(command, InputError(f"The recorder does not know {command.name!r}.", hint=hint))

    def _start(self, command: Command, origin_s: float, length_s: float) -> None:
        arguments = command.arguments
        try:
            folder, info = Path(arguments["folder"]), self._source.timeline.info
            writer = StreamWriter(folder, info, keep_samples=arguments["keep_samples"])
        except WRITE_ERRORS as error:
            hint = "Free some space, then start again."
            self._answer(
                command, AmpdiffError(f"Cannot log: {write_failure(error)}.", hint=hint, code="disk")
            )
            return
        end_s = origin_s + min(length_s, arguments["duration_s"] or math.inf)
        pre_s = arguments.get("pre_s")
        hold_s = None if pre_s is None else pre_s + _TRIGGER_DELAY_S
        self._sessions[arguments["session"]] = Recording(writer, origin_s, end_s, hold_s=hold_s)
        output = [Marker(origin_s, self._status.output, "output")] if self._status.output else []
        self._write_session(
            arguments["session"], [*output, *(piece for old in self._backlog for piece in old)]
        )
        self._answer(
            command, {"length_s": None if math.isinf(end_s) else end_s - origin_s, "origin_s": origin_s}
        )

    def _begin(self, session_id: str, arguments: dict[str, Any]) -> None:
        session = self._sessions[session_id]
        held = session.begin(arguments["after_s"], arguments["duration_s"])
        output = [Marker(session.origin_s, self._status.output, "output")] if self._status.output else []
        self._write_session(session_id, [*output, *held, _trigger_mark(session, arguments)])


def _trigger_mark(session: Recording, arguments: dict[str, Any]) -> Marker:
    return Marker(session.origin_s + arguments["at_s"], arguments["label"])
