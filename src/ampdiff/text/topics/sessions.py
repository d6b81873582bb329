"""Words sessions as they are logged, listed and kept."""

from collections.abc import Iterator
from dataclasses import replace

from ampdiff.answers.base import Line
from ampdiff.answers.sessions import Deleted, Logging, Mark, Pinned, RailMean, Renamed, SessionRow, Sessions
from ampdiff.core.units import format_duration, format_si, some_of
from ampdiff.text.notes import Minor, Reader, Sentence, amount, labelled, say, with_facts
from ampdiff.text.reply import Reply, words
from ampdiff.text.shorten import drafts, with_rows

_NAMED_METERS = 8
#: A list mentions a coverage below this.
_POOR_COVERAGE = 0.9
#: No more sessions than this fit in a model's reply, so no more are tried.
_LONGEST_PAGE = 40
#: The keys that a model's rows keep, as room runs out.
_SESSION_KEYS = (
    ("session", "name", "started_at", "meters", "state", "duration_s"),
    ("session", "name", "state", "duration_s"),
)

SENTENCES: dict[str, Sentence] = {
    "joins_later": "{error} The session logs it once it answers.",
    "of_another_commit": "It was measured on {firmware}, not on HEAD. To accept HEAD, check it and pin that run.",
    "not_in_session": "{error} It is not in this session.",
    "also_recording": Minor("Session {session} is also recording."),
    "session_waiting": "{label} is waiting for {condition!r}, and has no samples yet.",
    "session_until": "{label} has logged {duration_s:duration}, and stops on {condition!r}.",
    "disk_for_all": "It will take about {size:2} of disk; {free:2} is free.",
    "disk_an_hour": "It will take about {size:2} of disk an hour; {free:2} is free.",
    "disk_fills": "The disk will be full in about {lasts_s:duration}, which stops the session. Free some space, or"
    " keep summaries only.",
    "recorder_tied_to_host": "Windows would not let the recorder leave this host, so the session may end when the"
    " host does. To avoid that, run `ampdiff release`, then `ampdiff record --detach`, in a terminal.",
}


@words(Logging, separator=" ")
def _logging(answer: Logging, reader: Reader) -> Iterator[Line | str]:
    meters = some_of([labelled(name, simulated) for name, simulated in answer.meters.items()], _NAMED_METERS)
    ends = [f"for {format_duration(answer.planned_s)}"] if answer.planned_s else []
    ends += [f"until {answer.stop_when!r}"] if answer.stop_when else []
    length = ", or ".join(ends) or "until it is stopped"
    if answer.start_when:
        yield f"Session {answer.session} waits for {answer.start_when!r}, and then logs {meters} {length}."
    else:
        yield f"Logging {meters} as session {answer.session} {length}."
    yield Line("It goes on in the background.", "background")
    if ends and reader == "model":
        yield "It has no figures yet: to get them, call get_job with wait."
    if answer.disk:
        yield say(answer.disk)


@words(Mark)
def _mark(answer: Mark, reader: Reader) -> Iterator[str]:
    places = ", ".join(f"{time_s:.2f} s into session {session}" for session, time_s in answer.times_s.items())
    yield f"Marked {answer.label!r} at {places}."


@words(Sessions)
def _sessions(answer: Sessions, reader: Reader) -> Iterator[Line | str]:
    if not answer.total:
        yield "There are no sessions yet."
    elif not answer.sessions:
        yield f"That offset skips every session: the total is {answer.total}."
    else:
        yield f"{_heading(answer)}:"
        yield from (Line(_session(row), "sessions") for row in answer.sessions)
        if reader == "model":
            yield from _advice(answer)


def _heading(answer: Sessions) -> str:
    if len(answer.sessions) == answer.total:
        return "Sessions, newest first"
    order = f"after the newest {answer.offset}" if answer.offset else "newest first"
    return f"{len(answer.sessions)} of {answer.total} sessions, {order}"


def _advice(answer: Sessions) -> Iterator[str]:
    if answer.next_offset is not None:
        yield f"For older ones, give offset {answer.next_offset}."
    yield "For a session's sleep current or other figures, call analyze_power_session."


@drafts(Sessions)
def _fewer_sessions(answer: Sessions, whole: Reply) -> Iterator[Reply]:
    """Drop what the lines repeat, then spare words, and then end the page early. A recording session stays."""
    rows = whole.data["sessions"]
    for keys in _SESSION_KEYS:
        yield replace(whole, data=with_rows(whole.data, "sessions", rows, keys))
    page_end = answer.total if answer.next_offset is None else answer.next_offset
    for count in range(min(page_end - answer.offset, _LONGEST_PAGE), 0, -1):
        kept = [at for at, row in enumerate(answer.sessions) if at < count or row.state == "recording"]
        end = answer.offset + count
        page = replace(
            answer,
            sessions=tuple(answer.sessions[at] for at in kept),
            next_offset=end if end < answer.total else None,
        )
        data = with_rows(whole.data, "sessions", [rows[at] for at in kept], ("session",))
        lines = [Line(text) for text in _terse_sessions(page)]
        yield replace(whole, lines=lines, data=data | {"next_offset": page.next_offset})


def _terse_sessions(page: Sessions) -> Iterator[str]:
    all_simulated = page.is_simulated and all(rail.simulated for row in page.sessions for rail in row.means)
    yield f"{_heading(page)}, with {'simulated means' if all_simulated else 'means'}:"
    for row in page.sessions:
        if all_simulated:
            row = replace(row, means=tuple(replace(rail, simulated=False) for rail in row.means))
        yield _session(row, terse=True)
    yield from _advice(page)


def _session(row: SessionRow, *, terse: bool = False) -> str:
    name = f"{row.session} {row.name!r}" if row.name else row.session
    if row.is_newer:
        return f"{name}: {row.damage}"
    if row.duration_s is None:
        return f"{name}: damaged ({row.damage})"
    if row.waits_for:
        return f"{name}: {'waiting for' if row.state == 'recording' else 'never saw'} {row.waits_for!r}"
    facts = [] if terse and row.state == "complete" else [str(row.state)]
    if isinstance(row.damage, str):
        facts.append(f"damaged ({row.damage})")
    facts.append(format_duration(row.duration_s))
    for rail in row.means:
        if rail.false_readings is True:
            facts.append(f"{rail.meter} has readings that cannot be true")
        elif rail.mean.value is None:
            facts.append(f"{rail.meter} no samples")
        elif not terse:
            facts.append(f"{rail.meter} averaged {_rail_mean(rail)}")
        else:
            facts.append(f"{rail.meter} {_rail_mean(rail)}" if len(row.meters) > 1 else _rail_mean(rail))
    line = f"{name}: {', '.join(facts)}"
    unlisted = len(row.meters) - len(row.means)
    line = f"{line} and {unlisted} more" if row.means and unlisted else line
    origin = [f"commit {row.commit[:7]}{' with changes' if row.is_dirty else ''}"] if row.commit else []
    origin += [f"mode {row.mode}"] if row.mode else []
    return line if terse else f"{line}; {', '.join([*origin, format_si(row.size_bytes, 'B', digits=2)])}"


def _rail_mean(rail: RailMean) -> str:
    facts = ["simulated"] if rail.simulated else []
    if rail.output in ("off", "unknown"):
        facts.append(f"output {rail.output}")
    if rail.coverage < _POOR_COVERAGE:
        facts.append(f"coverage {rail.coverage:.0%}")
    return with_facts(amount(rail.mean), facts)


@words(Pinned)
def _pinned(answer: Pinned, reader: Reader) -> Iterator[str]:
    yield f"The baseline is now {answer.label}."


@words(Renamed)
def _renamed(answer: Renamed, reader: Reader) -> Iterator[str]:
    yield f"Session {answer.session} is now called {answer.name!r}."


@words(Deleted, separator=" ")
def _deleted(answer: Deleted, reader: Reader) -> Iterator[str]:
    if len(answer.sessions) > 1:
        yield f"Deleted {len(answer.sessions):,} sessions, which took {format_si(answer.freed_bytes, 'B', digits=2)}."
    elif not answer.sessions:
        yield "No session was deleted."
    elif answer.names[0]:
        yield f"Deleted session {answer.names[0]}."
    else:
        yield f"Deleted the damaged session {answer.session}."
    if answer.spared:
        yield f"Kept as baselines, or still recording: {some_of(answer.spared, _NAMED_METERS)}."
