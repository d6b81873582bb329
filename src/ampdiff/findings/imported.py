"""Says what a file became when it was imported."""

from pathlib import Path

from ampdiff.answers.files import Imported
from ampdiff.core.meter import UNITS
from ampdiff.core.notes import Amount, verbatim
from ampdiff.core.units import iso_time
from ampdiff.findings.caveats import simulated_label
from ampdiff.findings.explanations import why_spoiled
from ampdiff.project.importing import RAIL, how_read, source_of
from ampdiff.store.sessions import Session


def as_imported(session: Session, deadline: float | None) -> Imported:
    stream = session.streams[RAIL]
    manifest = session.manifest
    stats = stream.stats(stream.quantity)
    source = source_of(session)
    fault = why_spoiled(stream, deadline)
    warnings = verbatim(stream.info.warnings)
    return Imported(
        session=session.id,
        name=manifest.name,
        started_at=None if manifest.started_at is None else iso_time(manifest.started_at),
        samples=stats.samples,
        duration_s=stream.duration_s,
        coverage=stream.coverage,
        source=source,
        file_name=Path((manifest.source or {})["path"]).name,
        mean=Amount(None if fault else stats.mean, UNITS[stream.quantity]),
        how_read=how_read(source),
        caveats=(fault, *warnings) if fault else tuple(warnings),
        labels=simulated_label(stream.info.simulated),
    )
