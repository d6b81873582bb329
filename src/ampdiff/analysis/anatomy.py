"""The typical wake of an activity: its occurrences aligned, stage by stage."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.profiles import Profile
from ampdiff.analysis.stages import CELLS, Piece, compressed, find_stages
from ampdiff.analysis.wakes import Indexes
from ampdiff.core.blocks import Floats

#: A ramp or a ringing step is followed in this many levels.
_RAMP_LEVELS = 6
_LONGEST_LABEL = 60
_NUMBERS = re.compile(r"\d+")

#: A part of a wake, counted in stages: (2, 3) is the third stage, and (2, 2.5) its first half.
Span = tuple[float, float]


@dataclass(frozen=True)
class Stage:
    """A part of a wake at one level, with the floor beneath it."""

    offset_s: float
    duration_s: float
    charge: float
    share: float
    label: str | None

    @property
    def level(self) -> float:
        return self.charge / self.duration_s


@dataclass(frozen=True, eq=False)
class Anatomy:
    profiles: Sequence[Profile]
    #: A row for each profile: when each of its stages begins, and when the last one ends.
    edges_s: Floats
    #: The cells of the wake in which the stages were found, and those stages.
    template: Floats
    pieces: Sequence[Piece]

    def __len__(self) -> int:
        return int(self.edges_s.shape[1]) - 1

    @cached_property
    def charge(self) -> float:
        return float(self.charges((0, len(self))).mean())

    @cached_property
    def stages(self) -> list[Stage]:
        return [self.stage((number, number + 1)) for number in range(len(self))]

    def cut_like(self, other: "Anatomy") -> "Anatomy | None":
        """Find the other's stages in these wakes. Give None if one of them is not there, or if they hide another."""
        if len(other) > _fewest_cells(self.profiles):
            return None
        found = _aligned(self.profiles, other.template, other.pieces)
        pairs = zip(found.stages, other.stages, strict=True)
        if any(own.duration_s * tuning.ROUTINE_SWING < its.duration_s for own, its in pairs):
            return None
        rougher = np.maximum(found._roughness() - tuning.ROUGHER_STAGE * other._roughness(), 0.0)
        hidden = float(rougher @ [stage.share for stage in found.stages])
        return found if hidden <= tuning.JOINED_CHARGE else None

    def _roughness(self) -> Floats:
        """Give the share of each stage's charge that one level for it misplaces."""
        misplaced = np.zeros(len(self))
        charges = np.zeros(len(self))
        for profile, edges_s in zip(self.profiles, self.edges_s, strict=True):
            grid_s = np.union1d(profile.grid(CELLS), edges_s)
            numbers = np.searchsorted(edges_s[1:-1], grid_s[:-1], side="right")
            cells = profile.charges(grid_s)
            even = profile.levels(edges_s)[numbers] * np.diff(grid_s)
            misplaced += np.bincount(numbers, np.abs(cells - even), len(self)) / 2
            charges += np.bincount(numbers, np.abs(cells), len(self))
        return misplaced / np.maximum(charges, 1e-30)

    def _times_s(self, span: Span) -> Floats:
        return np.array([np.interp(span, np.arange(len(self) + 1), row) for row in self.edges_s])

    def charges(self, span: Span) -> Floats:
        """Give the charge of one part in each profile."""
        charges = []
        for profile, times_s in zip(self.profiles, self._times_s(span), strict=True):
            beneath = profile.floor * (times_s[1] - times_s[0])
            charges.append(profile.own * (profile.charges(times_s)[0] - beneath) + beneath)
        return np.array(charges)

    def stage(self, span: Span) -> Stage:
        times_s = self._times_s(span)
        charge = float(self.charges(span).mean())
        return Stage(
            offset_s=float(np.mean(times_s[:, 0] - self.edges_s[:, 0])),
            duration_s=float(np.mean(times_s[:, 1] - times_s[:, 0])),
            charge=charge,
            share=charge / self.charge,
            label=self._label(span, times_s),
        )

    def pulses(self, stage: Stage) -> tuple[float, float]:
        """Give the share of a stage that is nearer its highest level than its lowest, and how far those lie apart."""
        found = []
        for profile, edges_s in zip(self.profiles, self.edges_s, strict=True):
            cells = min(max(round(stage.duration_s / profile.grain_s), 1), CELLS)
            levels = profile.levels(edges_s[0] + stage.offset_s + np.linspace(0, stage.duration_s, cells + 1))
            low, high = np.percentile(levels, tuning.LOW_PERCENTILE), levels.max()
            found.append((np.mean(levels > (low + high) / 2), high - low))
        duty, swing = np.median(found, axis=0)
        return float(duty), float(swing)

    def curve(self) -> tuple[Floats, Floats]:
        """Give the edges and the levels of the typical wake's cells: the median, with each stage stretched to fit."""
        usual_s = np.mean(self.edges_s - self.edges_s[:, :1], axis=0)
        grid_s = np.linspace(0, usual_s[-1], len(self.profiles[0].grid(CELLS)))
        pairs = zip(self.profiles, self.edges_s, strict=True)
        warped = [profile.levels(np.interp(grid_s, usual_s, row)) for profile, row in pairs]
        return grid_s, np.median(warped, axis=0)

    def _label(self, span: Span, times_s: Floats) -> str | None:
        """Name it only by what the device itself said or signalled then, and never by its level."""
        lines = _high_lines(self.profiles, times_s, is_whole=span == (0, len(self)))
        named = [line for line in lines if not re.fullmatch(r"D\d", line)]
        earlier_s = times_s[:, 0] - self._times_s((max(span[0] - 1, 0), span[0]))[:, 0]
        return ", ".join(named) or _log_line(self.profiles, times_s, earlier_s) or ", ".join(lines) or None


def dissect(profiles: Sequence[Profile]) -> Anatomy:
    """Find the stages of a middling wake, align the others with it, and look again at their median."""
    middling = sorted(profiles, key=lambda profile: profile.total)[len(profiles) // 2]
    template = middling.levels(middling.grid(CELLS))
    pieces = _pieces(profiles, template)
    found = _aligned(profiles, template, pieces)
    if len(profiles) > 2:
        template = _without_ripple(found, pieces)
        found = _aligned(profiles, template, _pieces(profiles, template))
    return found


def _pieces(profiles: Sequence[Profile], template: Floats) -> list[Piece]:
    pieces = find_stages(template)
    return (
        pieces
        if len(pieces) <= _fewest_cells(profiles)
        else [Piece(0, len(template), float(template.mean()))]
    )


def _fewest_cells(profiles: Sequence[Profile]) -> int:
    return min(len(profile.grid(CELLS)) - 1 for profile in profiles)


def _without_ripple(found: Anatomy, pieces: Sequence[Piece]) -> Floats:
    """Give the typical wake's cells, with ripple levelled: the wakes' crests do not coincide in their median."""
    grid_s, levels = found.curve()
    middles_s = (grid_s[:-1] + grid_s[1:]) / 2
    for piece, stage in zip(pieces, found.stages, strict=True):
        if piece.is_rippled:
            inside = (middles_s >= stage.offset_s) & (middles_s < stage.offset_s + stage.duration_s)
            levels[inside] = stage.level
    return levels


def _aligned(profiles: Sequence[Profile], template: Floats, pieces: Sequence[Piece]) -> Anatomy:
    ramps = len(pieces) * _RAMP_LEVELS <= _fewest_cells(profiles)
    parts = [_parts(piece, template, ramps=ramps) for piece in pieces]
    states = np.array([compressed(part).mean() for own in parts for part in own])
    firsts = np.cumsum([0, *map(len, parts)])
    edges_s = np.array([_edges_s(profile, states, firsts, pieces) for profile in profiles])
    return Anatomy(profiles, edges_s, template, pieces)


def _parts(piece: Piece, template: Floats, *, ramps: bool) -> list[Floats]:
    count = min(_RAMP_LEVELS, len(piece)) if piece.is_shaped and ramps else 1
    return np.array_split(template[piece.first : piece.stop], count)


def _edges_s(profile: Profile, states: Floats, firsts: Indexes, pieces: Sequence[Piece]) -> Floats:
    grid_s = profile.grid(CELLS)
    levels = profile.levels(grid_s)
    cuts = np.array(_viterbi(compressed(levels), states))[firsts]
    edges_s: Floats = grid_s[cuts]
    for number in range(1, len(pieces)):
        first, cut, stop = cuts[number - 1 : number + 2]
        if min(cut - first, stop - cut) > 2 and not (
            pieces[number - 1].is_shaped or pieces[number].is_shaped
        ):
            before = float(levels[first : cut - 1].mean())
            after = float(levels[cut + 1 : stop].mean())
            # The step falls inside a cell. Put it where it leaves the charge of the two cells as it is.
            share = (float(levels[cut - 1 : cut + 1].mean()) - after) / (before - after or np.inf)
            edges_s[number] = np.interp(share, (0, 1), grid_s[[cut - 1, cut + 1]])
    return edges_s


def _viterbi(values: Floats, states: Floats) -> list[int]:
    """Give the cell at which each state begins, and the end: all in order, by least squares."""
    cost = np.append(0.0, np.full(len(values), np.inf))
    entries = []
    for state in states:
        squares = np.append(0.0, np.cumsum((values - state) ** 2))
        entries.append(cost - squares)
        cost = np.append(np.inf, np.minimum.accumulate(entries[-1])[:-1]) + squares
    cuts = [len(values)]
    for entry in reversed(entries):
        cuts.append(int(entry[: cuts[-1]].argmin()))
    return cuts[::-1]


def _high_lines(profiles: Sequence[Profile], times_s: Floats, *, is_whole: bool) -> list[str]:
    """A line that is high throughout the wake tells no stage from another."""
    votes: Counter[str] = Counter()
    for profile, (start_s, end_s) in zip(profiles, times_s, strict=True):
        inside = (profile.times_s >= start_s) & (profile.times_s < end_s)
        for name, high in profile.lines.items():
            if (
                inside.any()
                and high[inside].mean() >= tuning.LINE_HIGH_SHARE
                and (is_whole or not high[1:-1].all())
            ):
                votes[name] += 1
    voters = sum(bool(profile.lines) for profile in profiles)
    return [name for name, count in votes.items() if count > voters / 2]


def _log_line(profiles: Sequence[Profile], times_s: Floats, earlier_s: Floats) -> str | None:
    """Take the first line that comes with the stage in most wakes. Its numbers may differ from one to the next."""
    votes: Counter[str] = Counter()
    texts: dict[str, str] = {}
    for profile, (start_s, end_s), before_s in zip(profiles, times_s, earlier_s, strict=True):
        if end_s - start_s < tuning.LOG_TIMING_S:
            continue
        opens_s = start_s - (
            min(tuning.ANNOUNCING_SHARE * before_s, tuning.LOG_TIMING_S) or tuning.LOG_TIMING_S
        )
        closes_s = end_s - min(tuning.ANNOUNCING_SHARE * (end_s - start_s), tuning.LOG_TIMING_S)
        heard = {
            _NUMBERS.sub("#", marker.label): marker.label
            for marker in profile.markers
            if opens_s <= marker.time_s < closes_s
        }
        votes.update(list(heard))
        texts |= {form: form if texts.get(form, text) != text else text for form, text in heard.items()}
    return next(
        (texts[form][:_LONGEST_LABEL] for form, count in votes.items() if count > len(profiles) / 2), None
    )
