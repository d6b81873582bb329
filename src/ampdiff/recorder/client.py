"""The client's side of a recorder: find it, start it, wait for it, and command it."""

import sqlite3
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import Timeout

from ampdiff.core.errors import AmpdiffError, UnavailableError
from ampdiff.core.files import user_folder, write_atomically
from ampdiff.core.units import iso_time
from ampdiff.core.version import __version__
from ampdiff.drivers.meters import Meter
from ampdiff.recorder.admission import admit
from ampdiff.recorder.control import PROTOCOL, Control, Status, unpack_error
from ampdiff.store.database import DATABASE
from ampdiff.store.stream import Stream
from ampdiff.system.files import read_replaceable
from ampdiff.system.processes import spawn_detached

#: What a call may spend waiting for a meter, so that its answer comes within 3 s.
PATIENCE_S = 2.4
HUNG_AFTER_S = 5.0
#: Beyond this many, polled meters share one process.
_OWN_PROCESSES = 8
_STARTING_S = 20.0
_FIRST_READINGS_S = 1.7
#: For this long, a meter that has neither answered nor failed is taken to be starting.
_COLD_S = 5.0
_POLL_S = 0.01


class RecorderLink:
    """Reaches whichever recorder owns a device."""

    def __init__(self, device: str, name: str) -> None:
        self.name = name
        self.control = Control(device)

    def is_running(self) -> bool:
        if not self.control.exists():
            return False
        try:
            with self.control.lock().acquire(timeout=0):
                self.control.reset()
                return False
        except Timeout:
            return True

    def status(self) -> Status | None:
        """None where no recorder runs, or one is only just starting."""
        with suppress(sqlite3.OperationalError):
            return self.control.status() if self.is_running() else None
        return None

    def ring(self) -> None:
        """Tell a running recorder that it still has a client."""
        with suppress(OSError):
            self.control.doorbell.touch()

    def send(
        self, name: str, lifetime_s: float = PATIENCE_S, **arguments: Any
    ) -> Callable[[], dict[str, Any]]:
        """Queue a command, and return the function that waits for its answer."""
        deadline = time.monotonic() + lifetime_s
        try:
            command_id = self.control.send(name, arguments, lifetime_s)
        except sqlite3.OperationalError as error:
            raise self._unheard(f"cannot be reached ({error})", "Check for a full disk.") from error
        return lambda: self._await_reply(command_id, deadline)

    def _await_reply(self, command_id: int, deadline: float) -> dict[str, Any]:
        while (reply := self._reply(command_id)) is None:
            if not self.is_running() and self._reply(command_id) is None:
                raise self._unheard("ended before it answered", "Check the meter's state, and try again.")
            if time.monotonic() > deadline:
                if self.control.withdraw(command_id):
                    raise self._unheard("did not take the command", "Nothing was changed. Try again.")
                if time.monotonic() > deadline + HUNG_AFTER_S:
                    raise self._unheard("did not confirm the command", "Check the meter's state.")
            time.sleep(_POLL_S)
        if "error" in reply:
            raise unpack_error(reply["error"])
        result: dict[str, Any] = reply["result"]
        return result

    def _reply(self, command_id: int) -> dict[str, Any] | None:
        # A recorder that is held up as it writes keeps the database locked.
        with suppress(sqlite3.OperationalError):
            return self.control.reply(command_id)
        return None

    def stop_recorder(self, *, even_if_busy: bool) -> bool:
        """Whether the recorder has gone, and its port is free."""
        if not self.send("exit", even_if_busy=even_if_busy)()["exiting"]:
            return False
        deadline = time.monotonic() + 2 * HUNG_AFTER_S
        while self.is_running() and time.monotonic() < deadline:
            time.sleep(_POLL_S)
        return not self.is_running()

    def release(self, *, even_if_busy: bool) -> bool:
        """Do as `stop_recorder`, and ask those who only watch the meter not to open it again."""
        has_gone = False
        with suppress(OSError):  # a full disk must not keep the port
            self.control.released.touch()
        try:
            has_gone = self.stop_recorder(even_if_busy=even_if_busy)
        finally:
            if not has_gone:
                self.control.released.unlink(missing_ok=True)
        return has_gone

    def unavailable(self, cause: str, hint: str, code: str = "meter_unavailable") -> UnavailableError:
        return UnavailableError(self._heading() + cause, hint=hint, code=code)

    def _unheard(self, cause: str, hint: str) -> UnavailableError:
        message = f"At {iso_time(time.time())}, the recorder of {self.name} {cause}."
        return UnavailableError(message, hint=hint, code="meter_unavailable")

    def _heading(self) -> str:
        return f"No reading from {self.name} at {iso_time(time.time())}. "


class MeterLink(RecorderLink):
    """Reaches the recorder of one of this project's meters, and starts it when it is needed."""

    def __init__(self, meter: Meter, *, patient: bool) -> None:
        """A `patient` client lets a slow computer finish starting the recorder, whatever the deadline."""
        self.meter, self._patient = meter, patient
        # A device's identity can change while it is unplugged, so look first where its recorder was started.
        self._last_device = user_folder() / "meters" / meter.key
        with suppress(OSError):
            super().__init__(read_replaceable(self._last_device).decode("ascii") or meter.key, meter.name)
            if (status := self.status()) and self.is_ours(status) and status.meter == meter.name:
                return
        super().__init__(meter.device, meter.name)

    def is_ours(self, status: Status) -> bool:
        return Path(status.config_path) == self.meter.config_path

    def is_outdated(self, status: Status) -> bool:
        return (status.fingerprint, status.version) != (self.meter.fingerprint, __version__)

    def is_served(self) -> bool:
        """Whether a live recorder is reading this meter, or keeps trying to."""
        status = self.status()
        return (
            status is not None
            and (self.is_ours(status), status.meter, status.protocol) == (True, self.name, PROTOCOL)
            and time.monotonic() - status.heartbeat < HUNG_AFTER_S
        )

    def _claim_start(self, wanted: Collection[str]) -> bool:
        """Whether no recorder runs, and no other client has just started one."""
        if self.control.is_starting(_STARTING_S):
            return False
        status = self.status()
        if status and status.meter != self.name and status.meter in wanted:
            return False  # two entries for one device must not take it from each other
        if status and self.is_ours(status) and self.is_outdated(status) and not status.busy:
            with suppress(AmpdiffError):
                self.stop_recorder(even_if_busy=False)
        if self.is_running():
            return False
        self.control = Control(self.meter.device)
        with suppress(Timeout), self.control.lock().acquire(timeout=0):
            if self.control.claim_start(_STARTING_S):
                write_atomically(self._last_device, self.control.device)
                return True
        return False

    def wait(
        self,
        deadline: float,
        ready: Callable[[Status], bool],
        *,
        enough: Callable[[Status], bool],
        among: int = 1,
    ) -> Status:
        """The status once it is `ready`, or at the deadline if it is then `enough`. Else raise why not.

        A wait `among` many looks less often, so that the looking does not starve the recorders.
        """
        asked = time.monotonic()
        while True:
            self.ring()
            status, now = self.status(), time.monotonic()
            if self._patient:
                starting = status is None or self._is_loading(status)
                started = status.started if status and not starting else min(now, asked + _STARTING_S)
                deadline = max(deadline, started + _FIRST_READINGS_S)
            if status is None:
                start_recorders([self])
            else:
                self._require_usable(status)
                alive = now - status.heartbeat < HUNG_AFTER_S
                if alive and (ready(status) or (now > deadline and enough(status))):
                    return status
                # A meter that was lost before this call gets one more try.
                if status.error and (status.failed_at > asked or status.error["status"] != "unavailable"):
                    raise self._explain(status)
            if now > deadline:
                raise self._explain(status)
            time.sleep(min(_POLL_S * max(among / 2, 3), max(deadline - now, _POLL_S)))

    def _is_loading(self, status: Status) -> bool:
        """A replay or a simulation has no device to be silent: it is only slow to open."""
        return self.control.device == self.meter.key and not (status.connected or status.error)

    def _require_usable(self, status: Status) -> None:
        if not self.is_ours(status):
            doing = "is logging or powering a target with it" if status.busy else "is using it"
            cause = f"The project {status.config_path} {doing} (process {status.pid})."
            raise self.unavailable(cause, f"Wait, or run `ampdiff release {self.name}`.", "meter_busy")
        if status.meter != self.name:
            cause = f"The same device is in use as {status.meter!r}."
            raise self.unavailable(
                cause, "Give each device one entry, or stop that meter's session.", "meter_busy"
            )
        if status.protocol != PROTOCOL:
            cause = f"It is held by ampdiff {status.version} (process {status.pid})."
            raise self.unavailable(cause, "Use that version until its session ends.", "meter_busy")

    def _explain(self, status: Status | None) -> AmpdiffError:
        if status is None:
            cause = "Its recorder is still starting, or could not start."
            return self.unavailable(
                cause, f"Try again. If this lasts, read {self.control.log}.", "meter_starting"
            )
        if time.monotonic() - status.heartbeat >= HUNG_AFTER_S:
            return self.unavailable(
                "Its recorder hangs.", f"End process {status.pid}; what it logged is kept."
            )
        if status.error:
            generic = status.error["code"] == "unavailable"
            return unpack_error(
                status.error | ({"code": "meter_unavailable"} if generic else {}), self._heading()
            )
        if self._is_loading(status) or (
            status.reading is None and time.monotonic() - status.started < _COLD_S
        ):
            return self.unavailable("It is still starting.", "Try again in a few seconds.", "meter_starting")
        return self.unavailable(
            "It has not answered yet: it may be off, unplugged, busy or slow to report.",
            "Check its power, cable and address, then try again.",
        )

    def view(self) -> Stream:
        """The last hour, as far as the recorder has seen it. Its time zero is the status's `epoch`."""
        if not (self.control.view_folder / DATABASE).exists():
            hint = "Free some disk space in your home folder, then run `ampdiff release`."
            raise self.unavailable("Its recorder keeps no history.", hint)
        return Stream(self.control.view_folder)


def running_recorders() -> dict[RecorderLink, Status]:
    """Those of every project, found without any configuration."""
    found = {control.device: RecorderLink(control.device, "").status() for control in Control.every()}
    return {RecorderLink(device, status.meter): status for device, status in found.items() if status}


def start_recorders(links: Sequence[MeterLink]) -> None:
    """Start those that are missing, and do not wait for them."""
    for link in links:
        admit(link.meter)
    wanted = {link.name for link in links}
    missing = [link for link in links if link._claim_start(wanted)]
    polled = [link for link in missing if link.meter.driver.poll_interval_s is not None]
    shared = polled if len(polled) > _OWN_PROCESSES else []
    for group in filter(None, [shared, *([link] for link in missing if link not in shared)]):
        arguments = [
            str(group[0].meter.config_path),
            *(f"{link.name}={link.control.device}" for link in group),
        ]
        spawn_detached("ampdiff.recorder", arguments, group[0].control.log)
