"""Words how a run stands against a bench's history as a comparison, so that it is told like any other."""

import math
from collections.abc import Iterator
from dataclasses import replace

from ampdiff.analysis.by_episodes import STARTUP_BASES
from ampdiff.analysis.comparison import Comparison
from ampdiff.analysis.history import PartStanding, Standing
from ampdiff.analysis.judgement import Change
from ampdiff.analysis.parts import Cause
from ampdiff.core.notes import Note, note


def _change(standing: PartStanding) -> Change:
    margin = standing.value * math.sinh(standing.margin)
    return Change(verdict=standing.verdict, baseline=standing.usual, candidate=standing.value, margin=margin)


def as_comparison(standing: Standing, direct: Comparison) -> Comparison:
    """`direct` compares the run with one usual run. It lends its cause, but never its verdict."""
    deciding = standing.deciding
    part = deciding.part
    startup = next((each for each in standing.parts if each.part.basis in STARTUP_BASES.values()), None)
    parts: dict[Cause, Change] = {"startup": _change(startup)} if startup else {}
    found = Comparison(
        **vars(_change(deciding)),
        basis=part.basis,
        unit=part.unit,
        cause=standing.cause,
        rail=part.rail or direct.rail,
        simulated=direct.simulated,
        parts=parts,
        reasons=list(_reasons(standing)),
        warnings=[each for each in direct.warnings if each.code != "one_run_a_side"],
    )
    if deciding.doubt in ("part_is_new", "part_is_missing"):
        why = note(deciding.doubt, basis=part.basis, rail=part.rail)
        return replace(found, refusal=why, advice=note("record_as_usual"))
    if deciding.doubt or deciding.shift:
        return replace(found, advice=note(deciding.doubt or "watch_the_trend"))
    alike = direct.rails.get(part.rail or "", direct)
    if not found.is_real or alike.verdict != found.verdict:
        return found
    return replace(
        found,
        cause=alike.cause,
        parts=alike.parts | parts,
        wakes=alike.wakes,
        advice=alike.advice,
        reasons=[*found.reasons, *alike.reasons] if part.rail else [*alike.reasons, *found.reasons],
    )


def _reasons(standing: Standing) -> Iterator[Note]:
    deciding = standing.deciding
    if deciding.part.rail:
        yield note("figures_of_rail", rail=deciding.part.rail)
    if deciding.shift:
        runs, size = deciding.shift
        yield note("lasting_shift", runs=runs, size=size)
    yield from sensitivity(standing)


def sensitivity(standing: Standing) -> Iterator[Note]:
    """Say how small a change this bench can see in one run."""
    seen = [each for each in standing.parts if each.band and each.part.is_needed and not each.part.rail]
    if seen:
        yield note(
            "bench_sees",
            parts=tuple(note("band", basis=each.part.basis, size=math.expm1(each.band)) for each in seen),
        )
