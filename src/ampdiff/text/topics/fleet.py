"""Words what the fleet's database says."""

from collections.abc import Iterator

from ampdiff.answers.base import Line
from ampdiff.answers.fleet import BoardRow, FleetRanking, OutlierRow, Outliers, Synced
from ampdiff.core.notes import Note
from ampdiff.core.units import counted, format_duration, format_si
from ampdiff.text.notes import ByCount, Reader, Sentence, amount, say
from ampdiff.text.reply import Detail, words
from ampdiff.text.topics.comparison import BASES, signed_percent


def _boards(*, boards: int, meters: int) -> str:
    return counted(boards, "board") if meters == boards else f"{meters} meters on {counted(boards, 'board')}"


def _scope(*, what: Note, batch: str | None, window_s: float | None, commit: str | None) -> str:
    limits = [f"of batch {batch}"] if batch else []
    if window_s is not None:
        limits.append(f"in the last {format_duration(window_s)}")
    if commit:
        limits.append(f"at commit {commit[:7]}")
    return " ".join([say(what), *limits])


def _ranked_by(*, boards: Note, basis: str) -> str:
    return f"{say(boards)}, by {BASES[basis]}, highest first."


SENTENCES: dict[str, Sentence] = {
    # The subjects of sentences.
    "boards": _boards,
    "no_data": "no data",
    "scope": _scope,
    # Headings.
    "ranked_by": _ranked_by,
    "median": "Median {median}, from {low} to {high}.",
    "too_few_boards": "Cannot tell: an outlier needs {fewest} like boards, and this is {boards}.",
    "no_outlier": "No outlier among {boards}.",
    "outliers": ByCount(one="1 outlier among {boards}.", other="{count} outliers among {boards}."),
    # Caveats.
    "boards_in_doubt": "Sessions in doubt are set apart: {titles:3}. The first: {doubt}",
    "all_simulated": "All of these meters are simulated.",
    "some_simulated": "Some of these meters are simulated.",
    "several_commits": "Their last sessions are of {count} commits. To compare boards alone, name one commit.",
    "unranked_meters": ByCount(
        one="1 meter with no voltage cannot be ranked by power. Set voltage_v.",
        other="{count} meters with no voltage cannot be ranked by power. Set voltage_v.",
    ),
    "unlike_modes": "These are different meters or modes, and so have no median.",
    "unlike_meters": "These are different meters or modes, and so have no median. Name one meter.",
    "not_judged": "Not judged, for want of {fewest} like boards: {titles:3}.",
    "meters_taken_as_alike": "Meters of different names were taken to measure like boards.",
    "session_not_synced": "Session {session} was left out. {why}",
    "from_the_fleet": "From the fleet: {label} of {bench}, {firmware}.",
    "maybe_another_board": "That may be another board, and boards differ. Set `board` under [fleet] to compare one"
    " with itself.",
}


@words(FleetRanking, details={"boards": Detail("boards")})
def _ranking(answer: FleetRanking, reader: Reader) -> Iterator[Line | str]:
    yield " ".join(map(say, answer.heading))
    yield from (Line(_board(board), "boards") for board in answer.boards)
    yield from _beyond_the_limit(answer.total - len(answer.boards))


def _board(board: BoardRow) -> str:
    figures = f"{amount(board.draw)} over {format_duration(board.covered_s)}"
    if board.sleep_current_a is not None:
        figures = f"{figures}, {format_si(board.sleep_current_a, 'A', digits=3)} asleep"
    return f"{board.title}: {figures}. {board.doubt}" if board.doubt else f"{board.title}: {figures}."


@words(Outliers, details={"outliers": Detail("outliers")})
def _outliers(answer: Outliers, reader: Reader) -> Iterator[Line | str]:
    yield " ".join(map(say, answer.heading))
    yield from (Line(_outlier(outlier), "outliers") for outlier in answer.outliers)
    yield from _beyond_the_limit(answer.total - len(answer.outliers))


def _outlier(row: OutlierRow) -> str:
    value = format_si(row.value, row.unit, digits=3)
    median = format_si(row.median, row.unit, digits=3)
    if row.change_percent is not None:
        median = f"{median} ({signed_percent(row.change_percent)})"
    return f"{row.title}: {BASES[row.basis]} {value}, against a median of {median}."


def _beyond_the_limit(count: int) -> Iterator[str]:
    if count:
        yield f"{count} more are not listed."


@words(Synced)
def _synced(answer: Synced, reader: Reader) -> Iterator[str]:
    if answer.sessions:
        rows = counted(answer.seconds, "one-second row")
        yield f"Shipped {rows} of {counted(answer.sessions, 'session')} to {answer.url}."
    else:
        yield f"The fleet at {answer.url} is up to date."
