"""Starting, marking and stopping sessions."""

import shutil
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ampdiff.core.blocks import FAST_INTERVAL_S, MarkerKind
from ampdiff.core.errors import AmpdiffError, InputError, UnavailableError
from ampdiff.core.meter import MeterInfo
from ampdiff.core.processes import spawn_detached
from ampdiff.core.result import Result
from ampdiff.core.units import format_duration, format_si, some_of
from ampdiff.findings.analyzing import analyze_session
from ampdiff.findings.explanations import deadline_for
from ampdiff.live.readings import has_reading, outdated, reach
from ampdiff.project.caveats import labelled, output_notice
from ampdiff.project.checkout.provenance import firmware_caveats, provenance
from ampdiff.project.project import Project
from ampdiff.project.sessions import check_name, recording_sessions, stored_session
from ampdiff.recorder.client import PATIENCE_S, MeterLink, RecorderLink, running_recorders
from ampdiff.recorder.control import Status
from ampdiff.store.sessions import Manifest, Rail, Session

LONGEST_SESSION_S = 366 * 86400
LONGEST_LABEL = 200
_LONG_S = 600
# Until a recorder has measured its own stream's size.
_BYTES_PER_VALUE = 1.3
_SUMMARY_BYTES_PER_S = 8000
# A slow meter has no outline, and each of its samples is stored with its time.
_SLOW_SUMMARY_BYTES_PER_S = 1000
_SLOW_SAMPLE_BYTES = 25


def start_logging(
    project: Project,
    meter: str | None = None,
    *,
    name: str | None = None,
    duration_s: float | None = None,
    summaries_only: bool = False,
    known: dict[str, Any] | None = None,
) -> Result:
    """`known` is provenance that the caller has, in place of what is looked up."""
    check_name(name)
    if duration_s is not None and not 0 < duration_s <= LONGEST_SESSION_S:
        raise InputError(
            "A session lasts more than 0 s, and at most a year.", hint="Give a duration such as 30s."
        )
    links = project.links(meter)
    with ThreadPoolExecutor(1) as pool:
        looked_up = pool.submit(lambda: provenance(project) if known is None else known)
        statuses, errors = reach(
            links, has_reading, lambda status: _awaits_report(status, links), PATIENCE_S - 0.2
        )
    links = [link for link in links if link.name in statuses or _joins_as_gap(link, errors[link.name])]
    joined = {link.name for link in links}
    warnings = [
        f"{error} {'The session logs it once it answers' if name in joined else 'It is not in this session'}."
        for name, error in errors.items()
    ]
    warnings += outdated(links, statuses)
    warnings += [
        f"Session {other} is also recording." for other in {s for x in statuses.values() for s in x.sessions}
    ]
    project.make_data_folder()
    monotonic, started_at = time.monotonic(), time.time()
    rails = [_rail(link) for link in links]
    manifest = Manifest(
        rails=rails,
        name=name,
        started_at=started_at,
        planned_s=duration_s,
        provenance=looked_up.result() | (fleet.labels if (fleet := project.config.settings.fleet) else {}),
        warnings=firmware_caveats(looked_up.result()),
    )
    session = project.store.create(manifest)
    keeps = {link.name: link.meter.settings.keep_samples and not summaries_only for link in links}
    length_s = _start_rails(project, session, links, keeps, monotonic)
    # A job judges its own runs.
    if known is None and project.config.settings.device.on_alert:
        arguments = [str(project.config_path), str(project.root), session.id]
        spawn_detached("ampdiff.live.watcher", arguments, project.data_folder / "alerts.log")
    meters = some_of([labelled(name, MeterInfo._from_json(each.info)) for name, each in statuses.items()], 8)
    until = f"for {format_duration(length_s)}" if length_s else "until it is stopped"
    summary = f"Logging {meters} as session {session.id} {until}, in the background."
    summary += " It has no figures yet: to get them, call get_job with wait." * bool(
        length_s and project.for_model
    )
    bytes_per_s = sum(_bytes_per_s(status, keep_samples=keeps[name]) for name, status in statuses.items())
    if length_s is None or length_s >= _LONG_S:
        summary += _disk_notice(session, bytes_per_s, length_s, warnings)
    if any(status.tied_to_host for status in statuses.values()):
        warnings.append(
            "Windows would not let the recorder leave this host, so the session ends when the host does. To avoid"
            " that, run `ampdiff release`, then `ampdiff record --detach`, in a terminal."
        )
    data = {"session": session.id, "planned_s": length_s, "disk_bytes_per_hour": round(bytes_per_s * 3600)}
    return Result("".join(output_notice(n, s.output) for n, s in statuses.items()) + summary, data, warnings)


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
    )


def _start_rails(
    project: Project, session: Session, links: list[MeterLink], keeps: dict[str, bool], monotonic: float
) -> float | None:
    """Start every rail or none. Returns how long the session will last, if it ends by itself."""
    shared: dict[str, Any] = {
        "session": session.id,
        "monotonic": monotonic,
        "duration_s": session.manifest.planned_s,
    }
    try:
        replies = [
            link.send(
                "start", folder=str(session.folder / link.name), keep_samples=keeps[link.name], **shared
            )
            for link in links
        ]
        lengths = [reply()["length_s"] for reply in replies]
    except AmpdiffError:
        with suppress(AmpdiffError):
            _stop_rails(session)
        project.store.delete(session)
        raise
    return None if None in lengths else float(max(lengths))


def _bytes_per_s(status: Status, *, keep_samples: bool) -> float:
    rate_hz = status.info["rate_hz"]
    if rate_hz and rate_hz < 1 / FAST_INTERVAL_S:
        return float(_SLOW_SUMMARY_BYTES_PER_S + rate_hz * _SLOW_SAMPLE_BYTES)
    samples = status.sample_bytes_per_s or (rate_hz or 1) * len(status.info["quantities"]) * _BYTES_PER_VALUE
    return (status.summary_bytes_per_s or _SUMMARY_BYTES_PER_S) + samples * keep_samples


def _disk_notice(session: Session, bytes_per_s: float, length_s: float | None, warnings: list[str]) -> str:
    free = shutil.disk_usage(session.folder).free
    if (lasts_s := free / bytes_per_s) < (length_s or 86400):
        warnings.append(
            f"The disk will be full in about {format_duration(lasts_s)}, which stops the session. Free some"
            " space, or keep summaries only."
        )
    size = format_si(bytes_per_s * (length_s or 3600), "B", digits=2)
    per = "" if length_s else " an hour"
    return f" It will take about {size} of disk{per}; {format_si(free, 'B', digits=2)} is free."


def _stop_rails(session: Session) -> None:
    links = [RecorderLink(rail.device, rail.name) for rail in session.manifest.rails if rail.device]
    now = time.monotonic()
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


def stop_logging(project: Project, reference: str | None = None) -> Result:
    deadline = deadline_for(project)
    candidates = recording_sessions(project) if reference is None else [stored_session(project, reference)]
    if not candidates:
        raise InputError("No session is recording.", hint=_nothing_to_stop(project), code="not_recording")
    if len(candidates) > 1:
        labels = ", ".join(session.id for session in candidates[:10])
        raise InputError(
            f"{len(candidates)} sessions are recording.", hint=f"Name the one to stop: {labels}."
        )
    session = stop_session(candidates[0])
    result = analyze_session(session, deadline=deadline)
    # Names can be used again, and some hosts show a model only the text.
    return replace(result, summary=result.summary + f"\nSession {session.id}." * bool(session.manifest.name))


def _nothing_to_stop(project: Project) -> str:
    hints = [f"The last, {last.id}, is {last.state}: analyze it." for last in project.store.sessions()[:1]]
    hints += [
        f"One is recording in another project: a person can stop it with --config {status.config_path}."
        for status in running_recorders().values()
        if status.sessions and status.config_path != str(project.config_path)
    ][:1]
    return " ".join(hints) or "Start logging first."


def note_event(project: Project, label: str, kind: MarkerKind, **window: Any) -> dict[str, float]:
    """Put a marker in every running recorder's last hour and sessions. Returns its time in each session.

    For a window that is already over, give `monotonic` (its start), `length_s`, and perhaps `operations`.
    """
    arguments: dict[str, Any] = {
        "label": label[:LONGEST_LABEL].encode(errors="replace").decode(),
        "kind": kind,
        "monotonic": time.monotonic(),
    } | window
    replies = [link.send("mark", **arguments) for link in project.recorders()]
    return {session: time_s for reply in replies for session, time_s in reply().items()}


def mark_event(project: Project, label: str) -> Result:
    if not 0 < len(label.strip()) <= LONGEST_LABEL:
        raise InputError(f"A label has 1 to {LONGEST_LABEL} characters.", hint="Say briefly what happened.")
    times = note_event(project, label, "user")
    if not times:
        raise InputError("No session is recording.", hint="Start logging, then mark.", code="not_recording")
    session, time_s = max(times.items())
    places = ", ".join(f"{at_s:.2f} s into session {name}" for name, at_s in times.items())
    return Result(f"Marked {label!r} at {places}.", {"session": session, "label": label, "time_s": time_s})


def wait_for_session(
    session: Session, on_progress: Callable[[Session], None] = lambda session: None
) -> Session:
    """The session once it has ended."""
    while (session := Session(session.folder)).is_recording():
        on_progress(session)
        time.sleep(0.1)
    return Session(session.folder)
