"""Ranks the boards, finds the outliers, and shows a commit across benches."""

import math
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ampdiff.analysis.wording import percent
from ampdiff.core.errors import AmpdiffError, InputError
from ampdiff.core.result import Result
from ampdiff.core.units import counted, format_duration, iso_time, some_of
from ampdiff.fleet import queries
from ampdiff.fleet.boards import Board, are_alike, basis_of, median_of, peer_groups, shown
from ampdiff.fleet.clickhouse import Database, EmptyFleetError
from ampdiff.fleet.outliers import FEWEST_PEERS, stand_out
from ampdiff.project.checkout import git
from ampdiff.project.project import Project, unknown_name
from ampdiff.project.replies import first_of, fitted

Question = Literal["rank", "outliers", "commit"]

_DEFAULT_WINDOW_S = 86400
_MOST_FOR_A_MODEL = 8


@dataclass(frozen=True)
class _Answer:
    heading: str
    data: dict[str, Any]
    #: Each line of the list, and its entry in `data[key]`.
    key: str
    entries: Sequence[tuple[str, dict[str, Any]]]
    warnings: Sequence[str]

    def render(self, counts: Mapping[str, int]) -> Result:
        listed = self.entries[: counts["entries"]]
        rest = len(self.entries) - len(listed)
        lines = [self.heading, *(line for line, _ in listed), *[f"{rest} more are not listed."] * bool(rest)]
        data = self.data | {self.key: [entry for _, entry in listed], "total": len(self.entries)}
        return Result("\n".join(lines), data, first_of(self.warnings, counts["warnings"]))


def ask(
    project: Project,
    question: Question = "rank",
    *,
    batch: str | None = None,
    commit: str | None = None,
    meter: str | None = None,
    window_s: float | None = None,
    limit: int = 20,
) -> Result:
    """With no window, that is the last day; for a batch or a commit, all time."""
    if window_s is None and not (batch or commit or question == "commit"):
        window_s = _DEFAULT_WINDOW_S
    # A minute's row counts if most of it lies inside the window.
    since = 0 if window_s is None else max(int(time.time() - max(window_s + 30, 60)), 0)
    given: dict[str, Any] = {"batch": batch or "", "meter": meter or "", "since": since}
    scope = f" of batch {batch}" * bool(batch)
    scope += "" if window_s is None else f" in the last {format_duration(window_s)}"
    with Database(project) as database:
        if commit or question == "commit":
            given["commit"] = _commit_prefix(project, commit or "HEAD")
            scope += f" at commit {given['commit'][:7]}"
        rows = database.select(queries.COMMIT if "commit" in given else queries.DRAW, **given)
        if not rows:
            raise _nothing_found(database, scope, batch, meter)
    boards = [Board.of(row) for row in rows]
    commits = sorted({board.commit for board in boards})
    if "commit" in given and len(commits) > 1:
        hint = f"Give more digits: {', '.join(each[:12] for each in commits[:5])}."
        raise InputError(f"{len(commits)} commits in the fleet start with {commit}.", hint=hint)
    answer = (_outliers if question == "outliers" else _ranking)(boards, scope)
    if project.for_model:
        return fitted(answer.render, ["entries", *["warnings", "entries"] * min(limit, _MOST_FOR_A_MODEL)])
    return answer.render({"entries": limit, "warnings": limit})


def _commit_prefix(project: Project, typed: str) -> str:
    """The fleet knows commits that this checkout may lack."""
    with suppress(InputError):
        return git.resolve(project.root, typed.strip())
    if re.fullmatch(r"[0-9a-f]{4,64}", prefix := typed.strip().lower()):
        return prefix
    hint = "Give four or more digits of its hash, or a tag or branch of this checkout."
    raise InputError(f"{typed[:100]!r} names no commit.", hint=hint, code="unknown_commit")


def _nothing_found(database: Database, scope: str, batch: str | None, meter: str | None) -> AmpdiffError:
    held = next(iter(database.select(queries.CONTENTS)), None)
    if not held or not held["streams"]:
        return EmptyFleetError("The fleet has no session yet.", hint="Run `ampdiff fleet sync` on a bench.")
    for noun, name, known in (("batch", batch, held["batches"]), ("meter", meter, held["meters"])):
        if name and name not in known:
            return unknown_name(noun, name, sorted(filter(None, known)))
    hint = (
        f"Its newest data is from {iso_time(held['newest'])}. Try a longer window, or sync the benches."
        " A commit counts only finished sessions with no uncommitted changes."
    )
    return InputError(f"The fleet has no data{scope}.", hint=hint, code="no_data")


def _counted(boards: Sequence[Board]) -> str:
    count, meters = len({board.board for board in boards}), len({(b.board, b.meter) for b in boards})
    return counted(count, "board") if meters == count else f"{meters} meters on {counted(count, 'board')}"


def _ranking(boards: Sequence[Board], scope: str) -> _Answer:
    basis = basis_of(boards)

    def place(board: Board) -> tuple[bool, float, str]:
        value = board.figures[basis]
        return bool(board.doubt), math.inf if value is None else -value, board.title

    ranked = sorted(boards, key=place)
    sound = [board for board in ranked if not board.doubt and board.figures[basis] is not None]
    middle = median_of(sound, basis) if are_alike(sound) else None
    heading = f"{_counted(boards)}{scope}, by {_words(basis)}, highest first."
    if middle is not None and len(sound) > 1:
        low, high = (shown(sound[end].figures[basis], basis) for end in (-1, 0))
        heading += f" Median {shown(middle, basis)}, from {low} to {high}."
    warnings = list(_caveats(boards))
    if unranked := sum(board.figures[basis] is None and not board.doubt for board in boards):
        warnings.append(
            f"{counted(unranked, 'meter')} with no voltage cannot be ranked by power. Set voltage_v."
        )
    if not are_alike(sound):
        advice = " Name one meter." * (len({board.meter for board in sound}) > 1)
        warnings.append(f"These are different meters or modes, and so have no median.{advice}")
    entries = [(board.line(basis), board.data()) for board in ranked]
    return _Answer(heading, {"basis": basis, "median": middle}, "boards", entries, warnings)


def _outliers(boards: Sequence[Board], scope: str) -> _Answer:
    groups = peer_groups(boards)
    judged = [group for group in groups if len(group) >= FEWEST_PEERS]
    found = [
        outlier
        for group in judged
        for figure in (basis_of(group), "sleep_current_a")
        for outlier in _outliers_by(group, figure)
    ]
    found.sort(key=lambda entry: -abs(entry[1]["change_percent"] or 0))
    peers = [board for group in judged for board in group]
    count = len({(entry["board"], entry["meter"]) for _, entry in found})
    warnings = list(_caveats(boards))
    if not judged:
        heading = f"Cannot tell: an outlier needs {FEWEST_PEERS} like boards, and this is {_counted(boards)}{scope}."
    else:
        heading = f"{counted(count, 'outlier') if count else 'No outlier'} among {_counted(peers)}{scope}."
        if few := [board for group in groups[len(judged) :] for board in group]:
            warnings.insert(0, f"Not judged, for want of {FEWEST_PEERS} like boards: {_titles(few)}.")
    if any(len({board.meter for board in group}) > 1 for group in judged):
        warnings.append("Meters of different names were taken to measure like boards.")
    return _Answer(heading, {"judged": len(peers)}, "outliers", found, warnings)


def _outliers_by(group: Sequence[Board], figure: str) -> Iterator[tuple[str, dict[str, Any]]]:
    values = {board: value for board in group if (value := board.figures[figure]) is not None}
    if len(values) < FEWEST_PEERS:
        return
    middle = median_of(group, figure)
    flags = stand_out(np.array(list(values.values())), max(board.resolutions[figure] for board in values))
    for board in (board for board, flag in zip(values, flags, strict=True) if flag):
        change = (values[board] - middle) / abs(middle) if middle else None
        size = "" if change is None else f" ({percent(change, signed=True)})"
        line = f"{board.title}: {_words(figure)} {shown(values[board], figure)}, against a median of"
        data = {
            "basis": figure,
            "value": values[board],
            "median": middle,
            "change_percent": change and 100 * change,
        }
        yield f"{line} {shown(middle, figure)}{size}.", board.identity() | data


def _words(figure: str) -> str:
    return figure[:-2].replace("_", " ")


def _titles(boards: Sequence[Board]) -> str:
    return some_of([board.title for board in boards], 3)


def _caveats(boards: Sequence[Board]) -> Iterator[str]:
    if doubted := [board for board in boards if board.doubt]:
        yield f"Sessions in doubt are set apart: {_titles(doubted)}. The first: {doubted[0].doubt}"
    if any(board.simulated for board in boards):
        yield f"{'All' if all(board.simulated for board in boards) else 'Some'} of these meters are simulated."
    if len(commits := {board.commit for board in boards if board.commit}) > 1:
        yield f"Their last sessions are of {len(commits)} commits. To compare boards alone, name one commit."
