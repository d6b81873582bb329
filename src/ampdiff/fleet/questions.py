"""Ranks the boards, finds the outliers, and shows a commit across benches."""

import math
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ampdiff.answers.fleet import FleetRanking, OutlierRow, Outliers
from ampdiff.core.errors import AmpdiffError, InputError
from ampdiff.core.notes import Amount, Note, note
from ampdiff.core.units import iso_time
from ampdiff.findings.caveats import simulated_label
from ampdiff.fleet import queries
from ampdiff.fleet.boards import FIGURE_UNITS, Board, are_alike, basis_of, median_of, peer_groups
from ampdiff.fleet.clickhouse import Database, EmptyFleetError
from ampdiff.fleet.outliers import FEWEST_PEERS, stand_out
from ampdiff.project.checkout import git
from ampdiff.project.context import Context
from ampdiff.project.names import unknown_name
from ampdiff.project.project import Project
from ampdiff.text.notes import say

Question = Literal["rank", "outliers", "commit"]

_DEFAULT_WINDOW_S = 86400


@dataclass(frozen=True)
class _Scope:
    """What a question was narrowed to."""

    batch: str | None
    window_s: float | None
    commit: str | None

    def of(self, what: Note) -> Note:
        return note("scope", what=what, batch=self.batch, window_s=self.window_s, commit=self.commit)


def ask(
    context: Context,
    question: Question = "rank",
    *,
    batch: str | None = None,
    commit: str | None = None,
    meter: str | None = None,
    window_s: float | None = None,
    limit: int,
) -> FleetRanking | Outliers:
    """With no window, that is the last day; for a batch or a commit, all time."""
    if window_s is None and not (batch or commit or question == "commit"):
        window_s = _DEFAULT_WINDOW_S
    # A minute's row counts if most of it lies inside the window.
    since = 0 if window_s is None else max(int(time.time() - max(window_s + 30, 60)), 0)
    given: dict[str, Any] = {"batch": batch or "", "meter": meter or "", "since": since}
    with Database(context) as database:
        if commit or question == "commit":
            given["commit"] = _commit_prefix(context.project, commit or "HEAD")
        scope = _Scope(batch, window_s, given.get("commit"))
        rows = database.select(queries.COMMIT if "commit" in given else queries.DRAW, **given)
        if not rows:
            raise _nothing_found(database, scope, batch, meter)
    boards = [Board.of(row) for row in rows]
    commits = sorted({board.commit for board in boards})
    if "commit" in given and len(commits) > 1:
        hint = f"Give more digits: {', '.join(each[:12] for each in commits[:5])}."
        raise InputError(f"{len(commits)} commits in the fleet start with {commit}.", hint=hint)
    if question == "outliers":
        return _outliers(boards, scope, limit)
    return _ranking(boards, scope, limit)


def _commit_prefix(project: Project, typed: str) -> str:
    """The fleet knows commits that this checkout may lack."""
    with suppress(InputError):
        return git.resolve(project.root, typed.strip())
    if re.fullmatch(r"[0-9a-f]{4,64}", prefix := typed.strip().lower()):
        return prefix
    hint = "Give four or more digits of its hash, or a tag or branch of this checkout."
    raise InputError(f"{typed[:100]!r} names no commit.", hint=hint, code="unknown_commit")


def _nothing_found(database: Database, scope: _Scope, batch: str | None, meter: str | None) -> AmpdiffError:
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
    return InputError(f"The fleet has {say(scope.of(note('no_data')))}.", hint=hint, code="no_data")


def _counted(boards: Sequence[Board]) -> Note:
    meters = {(board.board, board.meter) for board in boards}
    return note("boards", boards=len({board.board for board in boards}), meters=len(meters))


def _ranking(boards: Sequence[Board], scope: _Scope, limit: int) -> FleetRanking:
    basis = basis_of(boards)

    def place(board: Board) -> tuple[bool, float, str]:
        value = board.figures[basis]
        return bool(board.doubt), math.inf if value is None else -value, board.title

    ranked = sorted(boards, key=place)
    sound = [board for board in ranked if not board.doubt and board.figures[basis] is not None]
    middle = median_of(sound, basis) if are_alike(sound) else None
    heading = [note("ranked_by", boards=scope.of(_counted(boards)), basis=basis)]
    if middle is not None and len(sound) > 1:
        median = Amount(middle, FIGURE_UNITS[basis])
        heading.append(note("median", median=median, low=sound[-1].draw(basis), high=sound[0].draw(basis)))
    caveats = list(_caveats(boards))
    if unranked := sum(board.figures[basis] is None and not board.doubt for board in boards):
        caveats.append(note("unranked_meters", count=unranked))
    if not are_alike(sound):
        caveats.append(note("unlike_meters" if len({board.meter for board in sound}) > 1 else "unlike_modes"))
    return FleetRanking(
        basis=basis,
        median=middle,
        boards=tuple(board.as_row(basis) for board in ranked[:limit]),
        total=len(ranked),
        heading=tuple(heading),
        caveats=tuple(caveats),
        labels=simulated_label(any(board.simulated for board in boards)),
    )


def _outliers(boards: Sequence[Board], scope: _Scope, limit: int) -> Outliers:
    groups = peer_groups(boards)
    judged = [group for group in groups if len(group) >= FEWEST_PEERS]
    found: list[OutlierRow] = []
    for group in judged:
        found += [*_outliers_by(group, basis_of(group)), *_outliers_by(group, "sleep_current_a")]
    found.sort(key=lambda row: -abs(row.change_percent or 0))
    peers = [board for group in judged for board in group]
    count = len({(row.board, row.meter) for row in found})
    caveats = list(_caveats(boards))
    if not judged:
        heading = note("too_few_boards", fewest=FEWEST_PEERS, boards=scope.of(_counted(boards)))
    else:
        heading = note("outliers" if count else "no_outlier", count=count, boards=scope.of(_counted(peers)))
        if few := [board for group in groups[len(judged) :] for board in group]:
            caveats.insert(0, note("not_judged", fewest=FEWEST_PEERS, titles=_titles(few)))
    if any(len({board.meter for board in group}) > 1 for group in judged):
        caveats.append(note("meters_taken_as_alike"))
    return Outliers(
        judged=len(peers),
        outliers=tuple(found[:limit]),
        total=len(found),
        heading=(heading,),
        caveats=tuple(caveats),
        labels=simulated_label(any(board.simulated for board in boards)),
    )


def _outliers_by(group: Sequence[Board], figure: str) -> Iterator[OutlierRow]:
    values = {board: value for board in group if (value := board.figures[figure]) is not None}
    if len(values) < FEWEST_PEERS:
        return
    middle = median_of(group, figure)
    flags = stand_out(np.array(list(values.values())), max(board.resolutions[figure] for board in values))
    for (board, value), is_outlier in zip(values.items(), flags, strict=True):
        if is_outlier:
            yield OutlierRow(
                **vars(board.identity()),
                basis=figure,
                value=value,
                median=middle,
                change_percent=100 * (value - middle) / abs(middle) if middle else None,
                unit=FIGURE_UNITS[figure],
            )


def _titles(boards: Sequence[Board]) -> tuple[str, ...]:
    return tuple(board.title for board in boards)


def _caveats(boards: Sequence[Board]) -> Iterator[Note]:
    if doubted := [board for board in boards if board.doubt]:
        yield note("boards_in_doubt", titles=_titles(doubted), doubt=doubted[0].doubt)
    if any(board.simulated for board in boards):
        yield note("all_simulated" if all(board.simulated for board in boards) else "some_simulated")
    if len(commits := {board.commit for board in boards if board.commit}) > 1:
        yield note("several_commits", count=len(commits))
