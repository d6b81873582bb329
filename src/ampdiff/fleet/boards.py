"""One board's figures as the database gave them, and which boards are comparable."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Self

from ampdiff.answers.fleet import BoardIdentity, BoardRow
from ampdiff.core.notes import Amount
from ampdiff.fleet.clickhouse import Row
from ampdiff.fleet.outliers import FEWEST_PEERS
from ampdiff.text.notes import with_facts

#: Currents at voltages further apart than this say little about which board uses more.
_SAME_VOLTAGE = 1.1
FIGURE_UNITS = {"mean_current_a": "A", "mean_power_w": "W", "sleep_current_a": "A"}


@dataclass(frozen=True, kw_only=True, eq=False)
class Board:
    """One meter of one board, in one mode."""

    board: str
    meter: str
    mode: str
    bench: str
    commit: str
    #: Why its figures may not show a running board.
    doubt: str
    simulated: bool
    mains: bool
    sessions: int
    covered_s: float
    voltage_v: float | None
    figures: dict[str, float | None]
    #: The meter's finest step, for each figure.
    resolutions: dict[str, float]

    @classmethod
    def of(cls, row: Row) -> Self:
        step_a, step_w = row["step_a"] or 0.0, row["step_w"] or 0.0
        return cls(
            **{name: row[name] for name in ("board", "meter", "mode")},
            **{name: row[f"last_{name}"] for name in ("bench", "commit", "doubt")},
            simulated=bool(row["is_simulated"]),
            mains=bool(row["is_mains"]),
            sessions=row["runs"],
            covered_s=row["seen_s"],
            voltage_v=row["volts"],
            figures={
                "mean_current_a": row["amperes"],
                "mean_power_w": row["watts"],
                "sleep_current_a": row["sleep_a"],
            },
            resolutions={"mean_current_a": step_a, "mean_power_w": step_w, "sleep_current_a": step_a},
        )

    @property
    def title(self) -> str:
        facts = [self.meter, self.mode, "simulated" if self.simulated else ""]
        return with_facts(self.board, [fact for fact in facts if fact])

    def draw(self, figure: str) -> Amount:
        return Amount(self.figures[figure], FIGURE_UNITS[figure])

    def identity(self) -> BoardIdentity:
        return BoardIdentity(
            board=self.board, bench=self.bench, meter=self.meter, mode=self.mode or None, title=self.title
        )

    def as_row(self, basis: str) -> BoardRow:
        return BoardRow(
            **vars(self.identity()),
            mean_current_a=self.figures["mean_current_a"],
            mean_power_w=self.figures["mean_power_w"],
            sleep_current_a=self.figures["sleep_current_a"],
            covered_s=self.covered_s,
            sessions=self.sessions,
            simulated=self.simulated,
            doubt=self.doubt or None,
            draw=self.draw(basis),
        )


def basis_of(boards: Sequence[Board]) -> str:
    """Current where all have one at about one voltage, else power."""
    sound = [board for board in boards if not board.doubt] or boards
    volts = [board.voltage_v for board in sound if board.voltage_v]
    by_current = all(board.figures["mean_current_a"] is not None and not board.mains for board in sound)
    one_voltage = not volts or max(volts) <= _SAME_VOLTAGE * min(volts)
    return "mean_current_a" if by_current and one_voltage else "mean_power_w"


def median_of(boards: Sequence[Board], figure: str) -> float | None:
    known = [value for board in boards if (value := board.figures[figure]) is not None]
    return median(known) if known else None


def peer_groups(boards: Sequence[Board]) -> list[list[Board]]:
    """The same meter in the same mode. Meters whose names occur only once, as on a rack of plugs, form one group."""
    sound = [board for board in boards if not board.doubt]
    named = Counter(meter for meter, _ in {(board.meter, board.board) for board in sound})
    groups = defaultdict(list)
    for board in sound:
        groups[board.meter if named[board.meter] > 1 else None, board.mode, board.simulated].append(board)
    return sorted(groups.values(), key=len, reverse=True)


def are_alike(boards: Sequence[Board]) -> bool:
    """A few meters of different names are likelier one board's rails than a rack."""
    one_meter = len({board.meter for board in boards}) <= 1
    return len(peer_groups(boards)) <= 1 and (one_meter or len(boards) >= FEWEST_PEERS)
