"""What a job will do: checked before it starts, and worded for whoever must approve it."""

import json
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ampdiff.analysis.cycles import LEAST_CYCLES
from ampdiff.core.errors import InputError
from ampdiff.core.limits import MOST_REPEATS
from ampdiff.core.units import format_duration
from ampdiff.drivers.base import Output
from ampdiff.live.meters import check_supply
from ampdiff.project.checkout import git
from ampdiff.project.checkout.copies import files_to_copy
from ampdiff.project.checkout.provenance import board_state
from ampdiff.project.names import unknown_name
from ampdiff.project.project import Project
from ampdiff.project.settings.device import DeviceSettings, as_steps
from ampdiff.project.supplies import supplies, swept_supply
from ampdiff.project.trust import alert_grant, fleet_grant

JobKind = Literal["mode", "check", "experiment", "bisect"]

MOST_SETTINGS = 24
_SHORTEST_S, _LONGEST_S = 0.1, 86400


@dataclass(frozen=True, kw_only=True)
class Plan:
    kind: JobKind
    title: str
    #: Of one run.
    duration_s: float = 0.0
    modes: list[str] = field(default_factory=list)
    voltages_v: list[float] = field(default_factory=list)
    #: For a check, 0 leaves it to how sure the first run is.
    repeats: int = 1
    #: The ends of a bisect, or the one commit that the git hook measures.
    commits: list[str] = field(default_factory=list)
    #: Of a check: the most that its runs may take together, if that was said.
    limit_s: float | None = None
    from_power_on: bool = False

    @property
    def installs(self) -> bool:
        return self.kind in ("check", "bisect")

    @property
    def is_unattended(self) -> bool:
        """Started by the git hook: it waits for its turn, and tells `on_alert` of a regression."""
        return self.kind == "check" and bool(self.commits)


def plan_mode(project: Project, mode: str) -> Plan:
    return Plan(kind="mode", title=f"switch to mode {mode}", modes=_known_modes(project, [mode]))


def plan_check(
    project: Project,
    duration: float | None = None,
    mode: str | None = None,
    commit: str | None = None,
    repeats: int | None = None,
    from_power_on: bool = False,
) -> Plan:
    """Measures the checkout as it is or, in the background, one `commit`."""
    commits = [git.resolve(project.root, commit)] if commit else []
    modes = _mode_to_measure(project, mode)
    from_power_on |= project.config.settings.device.from_power_on
    if from_power_on and not supplies(project):
        hint = "Give max_voltage_v to a meter that has a supply or a switch."
        raise InputError(
            "No meter may switch the target's power, to record it from power-on.",
            hint=hint,
            code="bad_config",
        )
    if from_power_on and modes:
        hint = "Leave out the mode, or from_power_on."
        raise InputError(
            f"Mode {modes[0]} would be lost when the power is cut.", hint=hint, code="bad_arguments"
        )
    return Plan(
        kind="check",
        title=f"measure {commits[0][:7] if commits else 'the device'}",
        duration_s=_run_length(project, duration, modes),
        modes=modes,
        commits=commits,
        repeats=repeats or 0,
        limit_s=duration,
        from_power_on=from_power_on,
    )


def plan_experiment(
    project: Project,
    modes: Sequence[str] | None,
    duration: float | None,
    repeats: int,
    voltages_v: Sequence[float] | None,
) -> Plan:
    """With no `modes`: all of them, or in a sweep the present one."""
    chosen = _known_modes(
        project, modes or ([] if voltages_v else list(project.config.settings.device.modes))
    )
    volts = list(dict.fromkeys(voltages_v or ()))
    if not chosen and not volts:
        hint = "Add [device.modes.NAME] tables to ampdiff.toml, or give voltages to sweep."
        raise InputError("There are no modes to compare.", hint=hint, code="no_modes")
    if (len(chosen) or 1) * (len(volts) or 1) > MOST_SETTINGS or not 1 <= repeats <= MOST_REPEATS:
        raise InputError(
            f"An experiment takes up to {MOST_SETTINGS} modes and voltages, and 1 to {MOST_REPEATS} repeats.",
            hint="Split it into several.",
        )
    for voltage_v in volts:
        check_supply(project, swept_supply(project), Output(on=True, voltage_v=voltage_v))
    parts = [", ".join(chosen), ", ".join(f"{voltage_v:g} V" for voltage_v in volts)]
    return Plan(
        kind="experiment",
        title=f"rank {' at '.join(filter(None, parts))}",
        duration_s=_run_length(project, duration, chosen),
        modes=chosen,
        voltages_v=volts,
        repeats=repeats,
    )


def plan_bisect(project: Project, good: str, bad: str, duration: float | None, mode: str | None) -> Plan:
    require_flash(project)
    old, new = (git.resolve(project.root, ref) for ref in (good, bad))
    if not git.commits(project.root, f"{old}..{new}", limit=1, files=False):
        raise InputError(
            f"{bad} has no commit that {good} lacks.",
            hint="Give the older, good commit first, then the bad one.",
        )
    return Plan(
        kind="bisect",
        title=f"bisect from {old[:7]} to {new[:7]}",
        duration_s=_run_length(project, duration, _mode_to_measure(project, mode)),
        modes=_mode_to_measure(project, mode),
        commits=[old, new],
    )


#: Each takes the project, and the arguments of the operation that starts that kind of job.
PLANNERS: dict[JobKind, Callable[..., Plan]] = {
    "mode": plan_mode,
    "check": plan_check,
    "experiment": plan_experiment,
    "bisect": plan_bisect,
}


def require_flash(project: Project) -> None:
    if project.config.settings.device.flash is None:
        hint = "Set `flash`, and usually `build`, under [device] in ampdiff.toml."
        raise InputError("A commit must be flashed before it can be measured.", hint=hint, code="no_flash")


def _run_length(project: Project, duration_s: float | None, modes: Sequence[str]) -> float:
    """A stated cycle sets the least length, whatever is asked for."""
    project.links(use=False)
    if duration_s is not None and not _SHORTEST_S <= duration_s <= _LONGEST_S:
        raise InputError("A run lasts from 100 ms to 24 h.", hint="Give a duration such as 30s.")
    device = project.config.settings.device
    cycle_s = max((device.cycle_in(mode) or 0.0 for mode in modes), default=device.cycle_s or 0.0)
    return max(duration_s or device.measure_s, LEAST_CYCLES * cycle_s)


def _known_modes(project: Project, modes: Sequence[str]) -> list[str]:
    known = project.config.settings.device.modes
    for mode in modes:
        if not known:
            hint = f"The operator can add [device.modes.{mode[:40]}] to ampdiff.toml."
            raise InputError("No mode is configured.", hint=hint, code="no_modes")
        if mode not in known:
            raise unknown_name("mode", mode, known)
    return list(dict.fromkeys(modes))


def _mode_to_measure(project: Project, mode: str | None) -> list[str]:
    """A flash loses the user's mode, so it is set again."""
    if mode is None and project.config.settings.device.flash:
        mode = chosen_mode(project)
    return [] if mode is None else _known_modes(project, [mode])


def chosen_mode(project: Project) -> str | None:
    mode = board_state(project).chosen_mode
    return mode if mode in project.config.settings.device.modes else None


def actions(project: Project, plan: Plan) -> list[str]:
    """Everything that the plan may do to the device, with the exact commands. Empty if it only looks."""
    device = project.config.settings.device
    found = list(_installing(project, device)) if plan.installs else []
    back = chosen_mode(project) if plan.modes and plan.kind != "mode" else None
    for name in _known_modes(project, [*plan.modes, *filter(None, [back])]):
        mode = device.modes[name]
        steps = [shlex.join(step) for step in as_steps(mode.command)]
        found += [f"mode {name}: {how}" for how in steps or [f"send {mode.send!r} to {device.port}"]]
    if found:
        found += _setting_up(plan, device)
    if plan.from_power_on and not (device.flash and device.power_cycle_after_flash):
        found.append(f"power cycle: {', '.join(supplies(project))}")
    if plan.voltages_v:
        volts = ", ".join(f"{voltage_v:g}" for voltage_v in plan.voltages_v)
        found.append(f"supply {swept_supply(project)}: {volts} V")
    return found


def _setting_up(plan: Plan, device: DeviceSettings) -> Iterator[str]:
    """Values are escaped, so that none can forge a line."""
    yield from (f"env: {name}={json.dumps(value, ensure_ascii=False)}" for name, value in device.env.items())
    if plan.commits:
        yield from (f"copy: {name}" for name in device.copied)


def _installing(project: Project, device: DeviceSettings) -> Iterator[str]:
    yield from (f"build: {shlex.join(step)}" for step in device.build_steps)
    yield from (f"flash: {shlex.join(step)}" for step in device.flash_steps)
    if device.flash and device.power_cycle_after_flash:
        if not supplies(project):
            raise InputError(
                "power_cycle_after_flash is set, but no meter may switch the target's power.",
                hint="Give max_voltage_v to a meter that has a supply or a switch.",
                code="bad_config",
            )
        yield f"power cycle: {', '.join(supplies(project))}"


def require_trust(project: Project, plan: Plan) -> None:
    """Refuse now what the job would be refused only after it has changed the device."""
    project.admit_meters()
    if plan.commits:
        files_to_copy(project.root, project.config.settings.device.copied)
    if plan.kind == "check":
        project.require_table(fleet_grant)
    if plan.is_unattended:
        project.require_table(alert_grant)


def question(project: Project, plan: Plan) -> str | None:
    """None where the plan needs no approval."""
    if not (listed := actions(project, plan)):
        return None
    length = f", {format_duration(plan.duration_s)} a run" if plan.duration_s else ""
    heading = f"To {plan.title}{length}, ampdiff will use:"
    return "\n".join([heading, *(f"  {action}" for action in listed), "Go ahead?"])
