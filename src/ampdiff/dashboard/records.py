"""The lists that the page shows, with more in each row than a model's short answer has room for."""

from typing import Any

from ampdiff.core.errors import InputError
from ampdiff.core.meter import UNITS
from ampdiff.core.result import Result
from ampdiff.core.units import iso_time
from ampdiff.lab.control import describe_job
from ampdiff.lab.jobs import all_jobs
from ampdiff.project.project import Project
from ampdiff.store.sessions import Session

_MOST_RAILS = 2


def session_list(project: Project, limit: int) -> Result:
    sessions = project.store.sessions()
    return Result("", {"sessions": [_session_row(each) for each in sessions[:limit]], "total": len(sessions)})


def _session_row(session: Session) -> dict[str, Any]:
    manifest = session.manifest
    row = {
        "session": session.id,
        "label": session.label,
        "started_at": None if manifest.started_at is None else iso_time(manifest.started_at),
        "commit": manifest.provenance.get("commit"),
    }
    try:
        rails = [
            {
                "name": name,
                "mean": stream.stats(stream.quantity).mean,
                "unit": UNITS[stream.quantity],
                "simulated": stream.info.simulated,
                "output": stream.output,
            }
            for name, stream in list(session.streams.items())[:_MOST_RAILS]
        ]
        return row | {"state": session.state, "duration_s": session.duration_s, "rails": rails}
    except InputError:
        return row | {"state": "damaged", "duration_s": None, "rails": []}


def job_list(project: Project, limit: int) -> Result:
    rows = [
        {
            "job": job.id,
            "title": job.plan.title,
            "started_at": iso_time(job.started_at),
            "session": (job.result or {}).get("session"),
            "outcome": None if job.state == "running" else describe_job(project, job).summary,
        }
        | {key: getattr(job, key) for key in ("state", "progress", "step", "runs", "warnings")}
        for job in all_jobs(project)[:limit]
    ]
    return Result("", {"jobs": rows})
