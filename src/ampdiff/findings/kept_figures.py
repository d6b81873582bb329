"""A session's figures for the history, kept in its folder so that each is worked out once. Safe to delete."""

import json
from contextlib import suppress
from dataclasses import asdict
from functools import cache

from pydantic import TypeAdapter

from ampdiff.analysis.run_figures import Figures, figures_of
from ampdiff.core.files import write_atomically
from ampdiff.findings.analysis_cache import analysis_version
from ampdiff.findings.totals import all_explained, session_traces, top_traces, total_of
from ampdiff.store.sessions import Session
from ampdiff.store.stream import Stream

_FILE = "figures.json"


@cache
def _adapter() -> TypeAdapter[Figures]:
    return TypeAdapter(Figures)


def _stamp(session: Session) -> list[object] | None:
    """Give None for what may still change, or has no folder of its own."""
    streams = list(session.streams.values())
    if (
        session.suffix
        or session.state == "recording"
        or not all(isinstance(each, Stream) for each in streams)
    ):
        return None
    return [analysis_version(), session.duration_s, [stream.revision() for stream in streams]]


def session_figures(session: Session, deadline: float | None = None) -> Figures:
    path = session.folder / _FILE
    if stamp := _stamp(session):
        with suppress(OSError, ValueError, KeyError, TypeError):
            kept = json.loads(path.read_bytes())
            if kept["stamp"] == stamp:
                return _adapter().validate_python(kept["figures"])
    traces = session_traces(session)
    rails = dict(zip(traces, all_explained(traces.values(), deadline), strict=True))
    figures = figures_of(total_of(top_traces(session), deadline), rails)
    if stamp:
        with suppress(OSError):
            write_atomically(path, json.dumps({"stamp": stamp, "figures": asdict(figures)}))
    return figures
