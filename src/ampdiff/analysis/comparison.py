"""A verdict with its figures, its cause and its advice."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ampdiff.analysis.judgement import Change
from ampdiff.analysis.parts import Cause
from ampdiff.analysis.reasons import headline
from ampdiff.analysis.stage_diff import WakeDiff
from ampdiff.core.meter import Quantity
from ampdiff.core.notes import Note, note

MEAN_BASES: dict[Quantity, str] = {"current_a": "mean_current_a", "power_w": "mean_power_w"}
FLOOR_BASES: dict[Quantity, str] = {"current_a": "sleep_current_a", "power_w": "sleep_power_w"}
_STILL_STARTING = ("ends_soon_after_startup", "may_still_be_starting")


@dataclass(frozen=True, kw_only=True)
class Comparison(Change):
    #: The quantity judged, such as `mean_current_a`, and its unit.
    basis: str
    unit: str
    cause: Cause | None = None
    rail: str | None = None
    #: Whether there are several rails, so that the summary should say which.
    name_rail: bool = False
    simulated: bool = False
    #: With several rails, each one by itself.
    rails: dict[str, "Comparison"] = field(default_factory=dict)
    parts: dict[Cause, Change] = field(default_factory=dict)
    #: The wakes that both sides have, stage by stage, the largest change first.
    wakes: Sequence[WakeDiff] = ()
    #: What to do about it; or, when inconclusive, what to measure next.
    advice: Note | None = None
    #: How much longer each run should be, where that would settle it.
    more_s: float | None = None
    #: Why there is no verdict, whatever the figures say.
    refusal: Note | None = None
    #: A side's readings cannot be true, so that its figure is NaN.
    is_spoiled: bool = False
    #: What explains the verdict.
    reasons: Sequence[Note] = ()
    warnings: Sequence[Note] = ()

    @property
    def headline(self) -> Note:
        if self.refusal:
            return note("refused", why=self.refusal)
        return headline(self, self.basis, self.unit, self.rail if self.name_rail else None)

    def unit_of(self, cause: Cause) -> str:
        """Start-up is a charge, and the parts of a routine are levels, whichever of them the verdict is on."""
        level, charge = ("A", "C") if self.unit in ("A", "C") else ("W", "J")
        if cause == "startup":
            return charge
        return level if "sleep_floor" in self.parts or "level" in self.parts else self.unit

    @property
    def may_be_starting(self) -> bool:
        """Say whether it has no verdict because a run may not have got past its start-up."""
        return self.refusal is not None and self.refusal.code in _STILL_STARTING

    @property
    def judges_mean(self) -> bool:
        """Say whether it judges the routine's average, and not a piece of work or another episode."""
        return self.basis in MEAN_BASES.values()


def refuse(result: Comparison, why: Note, advice: Note | None) -> Comparison:
    """Give the same figures, with no verdict."""
    parts = {cause: replace(part, verdict="inconclusive") for cause, part in result.parts.items()}
    return replace(
        result,
        verdict="inconclusive",
        cause=None,
        parts=parts,
        wakes=(),
        refusal=why,
        advice=advice,
        more_s=None,
    )
