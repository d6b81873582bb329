"""Starting, marking and stopping sessions."""

import shutil
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ampdiff.answers.analysis import Analysis
from ampdiff.answers.base import ABSENT
from ampdiff.answers.sessions import Logging, Mark
from ampdiff.core.blocks import FAST_INTERVAL_S, MarkerKind
from ampdiff.core.errors import AmpdiffError, InputError, UnavailableError
from ampdiff.core.limits import LONGEST_LABEL
from ampdiff.core.meter import MeterInfo
from ampdiff.core.notes import Amount, error_note, note
from ampdiff.findings.analyzing import analyze_session
from ampdiff.findings.caveats import output_notices, simulated_label
from ampdiff.findings.standing import session_with_budgets
from ampdiff.findings.totals import never_triggered
from ampdiff.live.reaching import has_reading, outdated, reach
from ampdiff.live.triggers import Triggers, send_orders
from ampdiff.project.checkout.provenance import firmware_caveats, provenance
from ampdiff.project.context import Context
from ampdiff.project.names import check_label, check_name
from ampdiff.project.project import Project
from ampdiff.project.sessions import recording_sessions, stored_session
from ampdiff.project.trust import alert_grant
from ampdiff.recorder.client import PATIENCE_S, MeterLink, RecorderLink, running_recorders
from ampdiff.recorder.control import Status
from ampdiff.store.sessions import Manifest, Rail, Session
from ampdiff.system.clock import precise_time
from ampdiff.system.processes import spawn_detached
from ampdiff.text.notes import say

_HOUR_S = 3600
_DAY_S = 86400
LONGEST_SESSION_S = 366 * _DAY_S
#: From this length on, a session's size on disk is worth saying.
_LONG_S = 600
# Until a recorder has measured its own stream's size.
_BYTES_PER_VALUE = 1.3
_SUMMARY_BYTES_PER_S = 8000
# A slow meter has no outline, and each of its samples is stored with its time.
_SLOW_SUMMARY_BYTES_PER_S = 1000
_SLOW_SAMPLE_BYTES = 25


def start_logging(
    context: Context,
    meter: str | None = None,
    *,
    name: str | None = None,
    duration_s: float | None = None,
    summaries_only: bool = False,
    triggers: Triggers | None = None,
    known: dict[str, Any] | None = None,
    since: float | None = None,
) -> Logging:
    """`known` is provenance that the caller has, in place of what is looked up.

    `since` starts it a moment ago, by `precise_time`: a recorder holds the last few seconds.
    """
    project = context.project
    check_name(name)
    if duration_s is not None and not 0 < duration_s <= LONGEST_SESSION_S:
        raise InputError(
            "A session lasts more than 0 s, and at most a year.", hint="Give a duration such as 30s."
        )
    if known is None:
        project.require_table(alert_grant)
    links = context.links(meter)
    with ThreadPoolExecutor(1) as pool:
        looked_up = pool.submit(lambda: provenance(project) if known is None else known)
        statuses, errors = reach(
            links, has_reading, lambda status: _awaits_report(status, links), PATIENCE_S - 0.2
        )
    links = [link for link in links if link.name in statuses or _joins_as_gap(link, errors[link.name])]
    joined = {link.name for link in links}
    caveats = [
        note("joins_later" if rail in joined else "not_in_session", error=error_note(error))
        for rail, error in errors.items()
    ]
    caveats += outdated(links, statuses)
    caveats += [
        note("also_recording", session=other) for status in statuses.values() for other in status.sessions
    ]
    orders = triggers.orders(links, statuses, duration_s) if triggers else None
    project.make_data_folder()
    monotonic = since or precise_time()
    manifest = Manifest(
        rails=[_rail(link) for link in links],
        name=name,
        started_at=time.time() - (precise_time() - monotonic),
        planned_s=None if orders and orders.start_when else duration_s,
        waits_for=orders.start_when if orders else None,
        stops_on=orders.stop_when if orders else None,
        provenance=looked_up.result() | (fleet.labels if (fleet := project.config.settings.fleet) else {}),
        warnings=[say(caveat) for caveat in firmware_caveats(looked_up.result())],
    )
    session = project.store.create(manifest)
    keeps = {link.name: link.meter.settings.keep_samples and not summaries_only for link in links}
    pre_s = orders.pre_s if orders and orders.start_when else None
    length_s, origins_s = _start_rails(project, session, links, keeps, monotonic, pre_s)
    if orders:
        send_orders(session, replace(orders, origins_s=origins_s), project.data_folder / "triggers.log")
        length_s = duration_s if orders.start_when else length_s
    # A job judges its own runs.
    if known is None and project.config.settings.device.on_alert:
        arguments = [str(project.config_path), str(project.root), session.id]
        spawn_detached("ampdiff.live.watcher", arguments, project.data_folder / "alerts.log")
    bytes_per_s = sum(_bytes_per_s(status, keep_samples=keeps[rail]) for rail, status in statuses.items())
    disk = None
    if length_s is None or length_s >= _LONG_S:
        free = shutil.disk_usage(session.folder).free
        size = Amount(bytes_per_s * (length_s or _HOUR_S), "B")
        disk = note("disk_for_all" if length_s else "disk_an_hour", size=size, free=Amount(free, "B"))
        if free / bytes_per_s < (length_s or _DAY_S):
            caveats.append(note("disk_fills", lasts_s=free / bytes_per_s))
    if any(status.tied_to_host for status in statuses.values()):
        caveats.append(note("recorder_tied_to_host"))
    meters = {rail: MeterInfo._from_json(status.info).simulated for rail, status in statuses.items()}
    return Logging(
        session=session.id,
        planned_s=length_s,
        disk_bytes_per_hour=round(bytes_per_s * _HOUR_S),
        start_when=triggers.start_when or ABSENT if triggers else ABSENT,
        stop_when=triggers.stop_when or ABSENT if triggers else ABSENT,
        meters=meters,
        disk=disk,
        notices=output_notices({rail: status.output for rail, status in statuses.items()}),
        caveats=tuple(caveats),
        labels=simulated_label(any(meters.values())),
    )


def _joins_as_gap(link: MeterLink, error: AmpdiffError) -> bool:
    """A meter that is only slow, or lost for now, is logged from when it answers."""
    if link.is_served():
        return isinstance(error, UnavailableError)
    if error.code == "meter_starting":
        raise error  # a moment later the session can have every rail
    return False


def _awaits_report(status: Status, links: list[MeterLink]) -> bool:
    """A meter that reports on its own slow schedule can be logged before its first report."""
    driver = next((link.meter.driver for link in links if link.name == status.meter), None)
    slow = driver is not None and driver.poll_interval_s is None and driver.silence_s > PATIENCE_S
    return slow and status.connected and not status.error


def _rail(link: MeterLink) -> Rail:
    settings = link.meter.settings
    return Rail(
        name=link.name,
        driver=settings.driver,
        description=settings.description,
        fed_by=settings.fed_by,
        device=link.control.device,
        digital={str(line): name for line, name in settings.digital.items()},
    )


def _start_rails(
    project: Project,
    session: Session,
    links: list[MeterLink],
    keeps: dict[str, bool],
    monotonic: float,
    pre_s: float | None,
) -> tuple[float | None, dict[str, float]]:
    """Start every rail or none. With `pre_s` they wait for a trigger.

    Returns how long the session will last, if it ends by itself, and its start on each recorder's clock.
    """
    shared: dict[str, Any] = {
        "session": session.id,
        "monotonic": monotonic,
        "duration_s": session.manifest.planned_s,
        "pre_s": pre_s,
    }
    try:
        replies = [
            link.send(
                "start", folder=str(session.folder / link.name), keep_samples=keeps[link.name], **shared
            )
            for link in links
        ]
        started = {link.name: reply() for link, reply in zip(links, replies, strict=True)}
        if pre_s is not None and not all("origin_s" in each for each in started.values()):
            hint = "It was started by another version of ampdiff. Run `ampdiff release` once it is idle."
            raise InputError("The recorder cannot wait for a trigger.", hint=hint)
    except AmpdiffError:
        with suppress(AmpdiffError):
            _stop_rails(session)
        project.store.delete(session)
        raise
    lengths = [each["length_s"] for each in started.values()]
    origins_s = {name: each.get("origin_s", 0.0) for name, each in started.items()}
    return None if None in lengths else float(max(lengths)), origins_s


def _bytes_per_s(status: Status, *, keep_samples: bool) -> float:
    rate_hz = status.info["rate_hz"]
    if rate_hz and rate_hz < 1 / FAST_INTERVAL_S:
        return float(_SLOW_SUMMARY_BYTES_PER_S + rate_hz * _SLOW_SAMPLE_BYTES)
    samples = status.sample_bytes_per_s or (rate_hz or 1) * len(status.info["quantities"]) * _BYTES_PER_VALUE
    return (status.summary_bytes_per_s or _SUMMARY_BYTES_PER_S) + (samples if keep_samples else 0)


def _stop_rails(session: Session) -> None:
    links = [RecorderLink(rail.device, rail.name) for rail in session.manifest.rails if rail.device]
    now = precise_time()
    asked = {
        link: link.send("stop", session=session.id, monotonic=now) for link in links if link.is_running()
    }
    for link, stopped in asked.items():
        try:
            stopped()
        except UnavailableError:
            if link.is_running():  # else it has just died, which ends its rail too
                raise


def stop_session(session: Session) -> Session:
    """The session as it is once it has stopped. One that has ended already is left as it is."""
    if session.is_recording():
        _stop_rails(session)
    return Session(session.folder)


def stop_logging(context: Context, reference: str | None = None) -> Analysis:
    project = context.project
    candidates = recording_sessions(project) if reference is None else [stored_session(context, reference)]
    if not candidates:
        raise InputError("No session is recording.", hint=_nothing_to_stop(project), code="not_recording")
    if len(candidates) > 1:
        labels = ", ".join(session.id for session in candidates[:10])
        raise InputError(
            f"{len(candidates)} sessions are recording.", hint=f"Name the one to stop: {labels}."
        )
    session = stop_session(candidates[0])
    if session.manifest.waits_for and not session.duration_s:
        project.store.delete(session)
        raise never_triggered(session)
    found = analyze_session(session, deadline=context.deadline)
    found = session_with_budgets(found, context, session, session.streams)
    if not session.manifest.name:
        return found
    # Names can be used again, and some hosts show a model only the text.
    return replace(found, remarks=(*found.remarks, note("session_id", session=session.id)))


def _nothing_to_stop(project: Project) -> str:
    hints = [f"The last, {last.id}, is {last.state}: analyze it." for last in project.store.sessions()[:1]]
    hints += [
        f"One is recording in another project: a person can stop it with --config {status.config_path}."
        for status in running_recorders().values()
        if status.sessions and status.config_path != str(project.config_path)
    ][:1]
    return " ".join(hints) or "Start logging first."


def note_event(project: Project, label: str, kind: MarkerKind) -> dict[str, float]:
    """Put a marker in every running recorder's last hour and sessions. Returns its time in each session."""
    arguments: dict[str, Any] = {
        "label": label[:LONGEST_LABEL].encode(errors="replace").decode(),
        "kind": kind,
        "monotonic": precise_time(),
    }
    replies = [link.send("mark", **arguments) for link in project.recorders()]
    return {session: time_s for reply in replies for session, time_s in reply().items()}


def mark_event(project: Project, label: str) -> Mark:
    check_label(label)
    times = note_event(project, label, "user")
    if not times:
        raise InputError("No session is recording.", hint="Start logging, then mark.", code="not_recording")
    session, time_s = max(times.items())
    return Mark(session=session, label=label, time_s=time_s, times_s=times)


def wait_for_session(
    session: Session, on_progress: Callable[[Session], None] = lambda session: None
) -> Session:
    """The session once it has ended."""
    while (session := Session(session.folder)).is_recording():
        on_progress(session)
        time.sleep(0.1)
    return Session(session.folder)
