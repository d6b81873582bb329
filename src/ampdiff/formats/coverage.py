"""Keeps a power that covers only part of a capture from being given as that of the whole."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ampdiff.core.blocks import Block, durations
from ampdiff.core.meter import Quantity
from ampdiff.formats.capture import ROLES, Capture, Progress

#: An error in the mean power or the energy that is within a good meter's own accuracy.
_TOLERANCE = 0.01
#: Where a power comes from: the first of these that a capture has.
_POWER_SOURCES: tuple[Quantity, ...] = ("power_w", "voltage_v")


@dataclass
class _Cover:
    """The samples that have a current and also one other quantity."""

    time_s: float = 0.0
    charge_c: float = 0.0

    def is_typical_of(self, whole: "_Cover") -> bool:
        if not self.time_s:
            return False
        mean_a = whole.charge_c / whole.time_s
        return abs(self.charge_c / self.time_s - mean_a) <= _TOLERANCE * abs(mean_a)


def without_partial_power(capture: Capture, progress: Progress) -> Capture:
    """Leave out a power or a voltage that is missing where the current differs from its mean."""
    quantities = capture.info.quantities
    sources = [quantity for quantity in _POWER_SOURCES if quantity in quantities]
    if capture.info.mains or "current_a" not in quantities or not sources:
        return capture
    covers = _covers(capture, progress)
    whole = covers["current_a"]
    if not whole.time_s:
        return capture
    for quantity in sources:
        missing = 1 - covers[quantity].time_s / whole.time_s
        found = f"The {ROLES[quantity]} is missing for {missing * 100:.3g}% of the current's time"
        if covers[quantity].is_typical_of(whole):
            if missing > _TOLERANCE:
                capture.warnings.append(f"{found}, which the energy leaves out.")
            break
        capture.warnings.append(f"{found}, and was left out: it would give a wrong mean power.")
        capture = _without(capture, quantity)
    return capture


def _covers(capture: Capture, progress: Progress) -> dict[Quantity, _Cover]:
    covers: dict[Quantity, _Cover] = defaultdict(_Cover)
    for block in capture.blocks():
        assert block.current_a is not None
        lengths_s = durations(block)
        charges_c = block.current_a * lengths_s
        has_current = ~np.isnan(charges_c)
        for quantity in capture.info.quantities:
            has_both = has_current & ~np.isnan(getattr(block, quantity))
            covers[quantity].time_s += float(lengths_s.sum(where=has_both))
            covers[quantity].charge_c += float(charges_c.sum(where=has_both))
        progress(min(block.end_s / capture.duration_s, 1.0))
    return covers


def _without(capture: Capture, quantity: Quantity) -> Capture:
    def blocks() -> Iterator[Block]:
        emptied: dict[str, Any] = {quantity: None}
        return (replace(block, **emptied) for block in capture.blocks())

    for said in ("columns", "units"):
        del capture.how[said][ROLES[quantity]]
    kept = tuple(each for each in capture.info.quantities if each != quantity)
    return replace(capture, info=replace(capture.info, quantities=kept), blocks=blocks)
