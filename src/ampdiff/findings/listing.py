"""Lists sessions, each with the plain means of its first rails."""

from dataclasses import replace

from ampdiff.answers.base import ABSENT, if_in
from ampdiff.answers.sessions import RailMean, SessionRow, Sessions
from ampdiff.core.errors import InputError
from ampdiff.core.meter import UNITS
from ampdiff.core.notes import Amount
from ampdiff.core.units import iso_time
from ampdiff.findings.caveats import simulated_label
from ampdiff.findings.explanations import why_spoiled
from ampdiff.project.pins import baselines
from ampdiff.project.project import Project
from ampdiff.project.sessions import those_recording
from ampdiff.store.sessions import Session
from ampdiff.store.stream import Stream

#: A list gives the means of this many rails of a session.
_LISTED_RAILS = 2


def list_sessions(project: Project, limit: int, offset: int, deadline: float | None) -> Sessions:
    sessions = project.store.every()
    end = offset + limit
    listed = sessions[offset:end] + those_recording(sessions[end:])
    pinned = _baseline_ids(project)
    rows = tuple(replace(_session_row(each, deadline), is_baseline=each.id in pinned) for each in listed)
    is_simulated = any(rail.simulated for row in rows for rail in row.means)
    return Sessions(
        sessions=rows,
        total=len(sessions),
        next_offset=end if end < len(sessions) else None,
        offset=offset,
        labels=simulated_label(is_simulated),
    )


def _baseline_ids(project: Project) -> set[str]:
    try:
        return {session.id for session in baselines(project)}
    except InputError:
        # Damaged pins are mended by pinning again, which needs this list.
        return set()


def _session_row(session: Session, deadline: float | None) -> SessionRow:
    manifest = session.manifest
    damaged = SessionRow(
        session=session.id,
        name=manifest.name,
        started_at=None if manifest.started_at is None else iso_time(manifest.started_at),
        meters=tuple(rail.name for rail in manifest.rails),
        state="interrupted",
        duration_s=None,
        commit=manifest.provenance.get("commit"),
        mode=manifest.provenance.get("mode"),
        size_bytes=session.size_bytes(),
        waits_for=manifest.waits_for or ABSENT,
        means=(),
        damage=session.damage or ABSENT,
        is_newer=session.is_newer,
        is_dirty=bool(manifest.provenance.get("dirty")),
    )
    try:
        streams = list(session.streams.items())[:_LISTED_RAILS]
        means = tuple(_rail_mean(name, stream, deadline) for name, stream in streams)
        state = session.state
    except InputError:
        return replace(damaged, damage=session.damage or "its samples cannot be read")
    if not streams and state != "recording":
        return replace(damaged, damage=session.damage or "it was cut off while starting, and has no samples")
    faults = [session.damage, *(stream.damage for stream in session.streams.values())]
    damage = "; ".join(filter(None, faults)) or ABSENT
    return replace(damaged, state=state, duration_s=session.duration_s, means=means, damage=damage)


def _rail_mean(name: str, stream: Stream, deadline: float | None) -> RailMean:
    stats = stream.stats(stream.quantity)
    is_spoiled = why_spoiled(stream, deadline) is not None
    mean = Amount(stats.mean if stats and not is_spoiled else None, UNITS[stream.quantity])
    return RailMean(
        meter=name,
        mean_current_a=if_in("A", mean),
        mean_power_w=if_in("W", mean),
        coverage=stream.coverage,
        simulated=stream.info.simulated,
        output=stream.output,
        false_readings=is_spoiled or ABSENT,
        mean=mean,
    )
