"""Words sessions as they are logged, listed and kept."""

from collections.abc import Iterator

from ampdiff.answers.base import Line
from ampdiff.answers.sessions import Deleted, Logging, Mark, Pinned, RailMean, SessionRow, Sessions
from ampdiff.core.units import format_duration, some_of
from ampdiff.text.notes import Minor, Reader, Sentence, amount, labelled, say, with_facts
from ampdiff.text.reply import Detail, words

_NAMED_METERS = 8
#: A list mentions a coverage below this.
_POOR_COVERAGE = 0.9

SENTENCES: dict[str, Sentence] = {
    "joins_later": "{error} The session logs it once it answers.",
    "not_in_session": "{error} It is not in this session.",
    "also_recording": Minor("Session {session} is also recording."),
    "disk_for_all": "It will take about {size:2} of disk; {free:2} is free.",
    "disk_an_hour": "It will take about {size:2} of disk an hour; {free:2} is free.",
    "disk_fills": "The disk will be full in about {lasts_s:duration}, which stops the session. Free some space, or"
    " keep summaries only.",
    "recorder_tied_to_host": "Windows would not let the recorder leave this host, so the session ends when the host"
    " does. To avoid that, run `ampdiff release`, then `ampdiff record --detach`, in a terminal.",
}


@words(Logging, separator=" ")
def _logging(answer: Logging, reader: Reader) -> Iterator[Line | str]:
    meters = some_of([labelled(name, simulated) for name, simulated in answer.meters.items()], _NAMED_METERS)
    if answer.planned_s:
        yield f"Logging {meters} as session {answer.session} for {format_duration(answer.planned_s)}."
    else:
        yield f"Logging {meters} as session {answer.session} until it is stopped."
    yield Line("It goes on in the background.", "background")
    if answer.planned_s and reader == "model":
        yield "It has no figures yet: to get them, call get_job with wait."
    if answer.disk:
        yield say(answer.disk)


@words(Mark)
def _mark(answer: Mark, reader: Reader) -> Iterator[str]:
    places = ", ".join(f"{time_s:.2f} s into session {session}" for session, time_s in answer.times_s.items())
    yield f"Marked {answer.label!r} at {places}."


@words(Sessions, details={"sessions": Detail("sessions", spare_keys=("means", "commit"))})
def _sessions(answer: Sessions, reader: Reader) -> Iterator[Line | str]:
    if not answer.sessions:
        yield "There are no sessions yet."
        return
    if len(answer.sessions) < answer.total:
        yield f"{len(answer.sessions)} of {answer.total} sessions, newest first:"
    else:
        yield "Sessions, newest first:"
    yield from (Line(_session(row), "sessions") for row in answer.sessions)
    if reader == "model":
        yield "For a session's sleep current or other figures, call analyze_power_session."


def _session(row: SessionRow) -> str:
    name = f"{row.session} {row.name!r}" if row.name else row.session
    if row.duration_s is None:
        return f"{name}: damaged"
    return f"{name}: {', '.join([row.state, format_duration(row.duration_s), *map(_rail_mean, row.means)])}"


def _rail_mean(rail: RailMean) -> str:
    if rail.mean.value is None:
        return f"{rail.meter} no samples"
    facts = ["simulated"] if rail.simulated else []
    if rail.output in ("off", "unknown"):
        facts.append(f"output {rail.output}")
    if rail.coverage < _POOR_COVERAGE:
        facts.append(f"coverage {rail.coverage:.0%}")
    return with_facts(f"{rail.meter} averaged {amount(rail.mean)}", facts)


@words(Pinned)
def _pinned(answer: Pinned, reader: Reader) -> Iterator[str]:
    yield f"The baseline is now {answer.label}."


@words(Deleted)
def _deleted(answer: Deleted, reader: Reader) -> Iterator[str]:
    yield (
        f"Deleted session {answer.label}."
        if answer.label
        else f"Deleted the damaged session {answer.session}."
    )
