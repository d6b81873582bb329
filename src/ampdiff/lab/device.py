"""The device under test, as one job drives it: build, flash, mode and supply, and putting them back."""

import hashlib
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from ampdiff.core.errors import AmpdiffError, UnavailableError
from ampdiff.core.notes import note
from ampdiff.core.rails import top_rails
from ampdiff.core.units import format_duration
from ampdiff.drivers.base import Output
from ampdiff.drivers.serial_port import SerialPort
from ampdiff.findings.caveats import output_notices
from ampdiff.lab.jobs import Job
from ampdiff.lab.plans import chosen_mode
from ampdiff.lab.ready import wait_until_ready
from ampdiff.lab.supplying import (
    as_restored,
    connected_statuses,
    present_output,
    put_back,
    retrying,
    set_output,
)
from ampdiff.lab.witness import UNRECORDED, Witness
from ampdiff.lab.worktree import Worktree
from ampdiff.live.device_lock import state_folder, watching_sessions
from ampdiff.live.meters import check_supply
from ampdiff.live.owed_supplies import forget_supply, owe_supply
from ampdiff.live.recording import note_event
from ampdiff.project.checkout.commands import CommandError, run_command
from ampdiff.project.checkout.leases import lease
from ampdiff.project.checkout.provenance import (
    bench_files,
    board_state,
    checkout_state,
    firmware_name,
    update_board_state,
)
from ampdiff.project.project import Project
from ampdiff.project.settings.device import DeviceSettings, Mode, as_steps
from ampdiff.project.supplies import supplies, swept_supply
from ampdiff.recorder import limits
from ampdiff.system.clock import precise_time
from ampdiff.system.console import decoded
from ampdiff.system.ports import port_path
from ampdiff.text.notes import say

_SESSION_PATIENCE_S = 600.0
#: Long enough for a board's capacitors to drain.
_POWER_OFF_S = 1.0


class Device:
    def __init__(self, project: Project, job: Job, settings: DeviceSettings) -> None:
        self.project, self.job, self.settings = project, job, settings
        #: Set while a commit is measured, and not the user's own checkout.
        self.worktree: Worktree | None = None
        #: What the commands did in the worktree, from its latest build on.
        self.witness: Witness | None = None
        self._restoring = False
        # Read now, since a full disk loses the board's state.
        self._chosen_mode = chosen_mode(project)

    @property
    def folder(self) -> Path:
        """The checkout being measured, where commands run."""
        return self.worktree.folder if self.worktree else self.project.root

    def _relocated(self, argument: str) -> str:
        return self.worktree.relocated(argument) if self.worktree else argument

    def prepare(self) -> None:
        """Before anything is built: every meter answers, and the target has power."""
        self.job.report("reaching the meters")
        statuses = connected_statuses(self.project)
        switched = supplies(self.project) if self._cycles_power or self.job.plan.from_power_on else []
        switched += [swept_supply(self.project)] if self.job.plan.voltages_v else []
        for name in top_rails(statuses, self.project.config.fed_by):
            state = statuses[name].output
            if name in switched and state != "on":
                self.supply(name, Output(on=True))
            elif notices := output_notices({name: state}):
                raise UnavailableError(
                    say(notices[0]),
                    hint=f"Switch it on first, with `ampdiff supply {name} --on`.",
                    model_hint="Switch it on first, with set_power_supply.",
                    code="unpowered",
                )

    @property
    def _cycles_power(self) -> bool:
        return self.job.plan.installs and bool(self.settings.flash) and self.settings.power_cycle_after_flash

    def build(self, name: str) -> dict[str, Any]:
        """Returns what a session should remember of the firmware."""
        firmware = checkout_state(self.folder, bench_files(self.project))
        self.witness = Witness(self.project, self.settings, self.worktree) if self.worktree else None
        with self.witness.building() if self.witness else nullcontext():
            for step in self.settings.build_steps:
                self.job.report(f"building {name}")
                self._run([*map(self._relocated, step)], self.settings.build_timeout_s)
        if self.settings.image:
            try:
                with (self.folder / self._relocated(self.settings.image)).open("rb") as image:
                    firmware["image"] = hashlib.file_digest(image, "sha256").hexdigest()
            except OSError as error:
                hint = "Check `image` under [device] in ampdiff.toml."
                if self.worktree:
                    hint = f"{hint[:-1]}, and that `build` works on the folder in which it runs."
                raise CommandError(f"The build left no {self.settings.image}.", hint=hint) from error
        return firmware

    def flash(self, name: str, firmware: dict[str, Any]) -> None:
        """A cancel waits for the end of the flash, since half an image may not boot."""
        if not self.settings.flash:
            return
        self._await_quiet()
        self.job.report(f"flashing {name}")
        self.job.owes_firmware = self.job.plan.kind == "bisect"
        self._owe_mode(self._chosen_mode is not None)
        update_board_state(self.project, firmware=None, mode=None)
        steps = self.settings.flash_steps
        watching = self.witness.flashing() if self.witness else nullcontext()
        with watching, self._log_ports_lent(self.settings.flash_timeout_s * len(steps)):
            for step in steps:
                self._run([*map(self._relocated, step)], self.settings.flash_timeout_s, must_finish=True)
            booted_at = time.time()
        # A bisect asks only before an all-clear, since a rise shows that the commits reached the board.
        if self.job.plan.kind == "check":
            firmware = firmware | self._evidence(name)
        update_board_state(self.project, firmware=firmware)
        retrying(partial(note_event, self.project, f"flashed {firmware_name(firmware)}", "flash"))
        if self._cycles_power and not self.job.plan.from_power_on:
            cycled_at = self.cycle_power()
            booted_at = time.time() - (precise_time() - cycled_at)
        if not (self._restoring or self.job.plan.from_power_on):
            wait_until_ready(self.project, self.job, self.settings, booted_at)

    def _evidence(self, name: str) -> dict[str, bool]:
        """Refuse commands that did not use the commit's checkout. Where that cannot be seen, the run says so."""
        doubt = self.witness.doubt() if self.witness else None
        if doubt is UNRECORDED:
            return {"verified": False, "reads_unseen": True}
        if doubt:
            raise AmpdiffError(
                f"{name} was not measured, since the board may hold other code: {doubt.fact}.",
                hint=doubt.hint,
                code="checkout_unused",
            )
        return {}

    def cycle_power(self) -> float:
        """Give the moment just before it has power again, by `precise_time`."""
        powered = {name: present_output(self.project, name) for name in supplies(self.project)}
        powered = {name: output for name, output in powered.items() if output.on}
        for name, output in powered.items():
            check_supply(self.project, name, output)  # what could not be switched on again stays on
        for name in powered:
            self.supply(name, Output(on=False))
        time.sleep(_POWER_OFF_S)
        off_until = precise_time()
        for name, output in powered.items():
            self.supply(name, output)
        return off_until

    def supply(self, meter: str, wanted: Output) -> None:
        self._await_quiet()
        if meter not in self.job.owed_supplies:
            # If this cannot be written, nothing is changed.
            owe_supply(self.project, meter, found := present_output(self.project, meter))
            self.job.owed_supplies[meter] = vars(found)
            self.job.save()
        set_output(self.project, meter, wanted)

    def switch(self, name: str) -> None:
        if self.job.plan.kind != "mode":
            self._await_quiet()
        mode = self.settings.modes[name]
        self.job.report(f"switching to mode {name}")
        self._owe_mode(True)
        update_board_state(self.project, mode=None)
        if mode.command:
            run = partial(self._run, timeout_s=self.settings.mode_timeout_s, expected=mode.expect)
            reply = "".join(map(run, as_steps(mode.command)))
        else:
            with self._log_ports_lent(self.settings.mode_timeout_s):
                reply = self._send(mode)
        if mode.expect and mode.expect not in reply:
            got = f"the reply was {reply.strip()[-200:]!r}" if reply.strip() else "there was no reply"
            raise UnavailableError(
                f"Mode {name} was not confirmed: {mode.expect!r} was expected, and {got}.",
                hint="The device's mode is now unknown. Check that it runs, and listens.",
                code="mode_unconfirmed",
            )
        update_board_state(self.project, mode=name)
        if self.project.config.meters:
            retrying(partial(note_event, self.project, f"mode {name}", "mode"))

    def _owe_mode(self, owed: bool) -> None:
        self.job.owes_mode |= owed
        self.job.save()

    def _send(self, mode: Mode) -> str:
        name, line = str(self.settings.port), str(mode.send)
        path = port_path(name, self.project.root)
        deadline, reply = time.monotonic() + self.settings.mode_timeout_s, b""
        with closing(SerialPort(path, self.settings.baud)) as port:
            port.write((line if line.endswith(("\n", "\r")) else f"{line}\n").encode())
            while True:
                reply = reply[-4096:] + port.read(0.05)
                text = decoded(reply, mode.expect)
                # A shell echoes the line, which confirms nothing.
                if mode.expect != line.strip():
                    text = text.replace(line.strip(), "", 1)
                if (mode.expect or "") in text or time.monotonic() > deadline:
                    return text
                self._check_cancelled()

    @contextmanager
    def _log_ports_lent(self, seconds: float) -> Iterator[None]:
        """A recorder holds the firmware's log port, which may be the one that is needed now."""
        links = self.project.links(use=False) if self.project.config.meters else []
        holders = [link for link in links if link.meter.settings.log_port and link.status()]

        def lend(seconds: float) -> None:
            for link in holders:
                with suppress(AmpdiffError):
                    link.send("lend_log", seconds=seconds)()

        lend(seconds + 5)
        try:
            yield
        finally:
            lend(0)

    def _run(
        self,
        command: Sequence[str],
        timeout_s: float,
        *,
        must_finish: bool = False,
        expected: str | None = None,
    ) -> str:
        self.job.command = shlex.join(command)
        self.job.save()
        try:
            with lease(state_folder(self.project), self.job.id, must_finish=must_finish) as leased:
                return run_command(
                    command,
                    folder=self.folder,
                    project_root=self.project.root,
                    log=self.job.log,
                    timeout_s=timeout_s,
                    meanwhile=(lambda: None) if must_finish else self._check_cancelled,
                    lease=leased,
                    env=self.worktree.variables() if self.worktree else self.settings.env,
                    expected=expected,
                )
        finally:
            self.job.command = None

    def _check_cancelled(self) -> None:
        if not self._restoring:
            self.job.check_cancelled()

    def _await_quiet(self) -> None:
        """Nothing is flashed or switched under someone else's session."""
        deadline = time.monotonic() + (0 if self._restoring else _SESSION_PATIENCE_S)
        while sessions := watching_sessions(self.project):
            if time.monotonic() >= deadline:
                raise UnavailableError(
                    f"Session {sessions[0].label} is recording, so the device was left alone.",
                    hint=f"A job waits {format_duration(_SESSION_PATIENCE_S)} for a session to end.",
                    code="device_busy",
                )
            self.job.report(f"waiting for session {sessions[0].label} to end")
            self.job.pause(0.3)

    def restore(self) -> None:
        """Put back what the job changed. Whatever cannot be put back becomes a warning."""
        job = self.job
        self.worktree = None
        self._restoring = True
        job.saves_may_fail = True
        # First, since a wrong voltage does harm, and the rest needs the target to have power.
        self._restore_supplies(on=True)
        if job.owes_firmware:
            self._restore_firmware()
            # Its power cycle may have been cut short.
            self._restore_supplies(on=True)
        if job.owes_mode:
            self._restore_mode()
        self._restore_supplies(on=False)

    def _succeeds(self, action: Callable[[], object], failure: str, **values: str) -> bool:
        """Try `action`. If it fails, warn with the note whose code is `failure`."""
        try:
            action()
        except (AmpdiffError, OSError) as error:
            why = error.message if isinstance(error, AmpdiffError) else str(error)
            self.job.warn(note(failure, why=why, **values))
            return False
        return True

    def _restore_firmware(self) -> None:
        def flash_checkout() -> None:
            self.flash("your checkout", self.build("your checkout"))

        if not self.job.cancel_request.exists() and self._succeeds(flash_checkout, "could_not_flash_back"):
            self.job.owes_firmware = False
        elif (firmware := board_state(self.project).firmware) is None:
            self.job.warn(note("holds_unknown_image"))
        else:
            self.job.warn(note("holds_other_firmware", firmware=firmware_name(firmware)))

    def _restore_supplies(self, *, on: bool) -> None:
        def restore(meter: str, found: Output) -> None:
            if present_output(self.project, meter) == found:
                forget_supply(self.project, meter)
            else:
                put_back(self.project, meter, found)

        for meter, stored in list(self.job.owed_supplies.items()):
            found = as_restored(Output(**stored))
            values = {"meter": meter, "setting": limits.describe(found)}
            if found.on is on and self._succeeds(
                partial(restore, meter, found), "could_not_supply_back", **values
            ):
                del self.job.owed_supplies[meter]

    def _restore_mode(self) -> None:
        wanted, now = self._chosen_mode, board_state(self.project).mode
        if self.job.plan.kind == "mode" or (wanted is None and now is None):
            self.job.warn(note("mode_unknown"))
        elif wanted is None:
            self.job.warn(note("left_in_mode", mode=now))
        elif now == wanted or self._succeeds(
            partial(self.switch, wanted), "could_not_switch_back", mode=wanted
        ):
            self.job.owes_mode = False
