"""What an analysis is made from: some rails over one window, and their totals."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from ampdiff.analysis.explanation import Explanation
from ampdiff.analysis.rails import combined
from ampdiff.analysis.sections import LineState, Window
from ampdiff.core.meter import Quantity
from ampdiff.core.rails import top_rails
from ampdiff.core.trace import Trace
from ampdiff.findings.totals import adds_currents


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """All that is known about some rails over one window. A rail still being worked on has no explanation."""

    traces: Mapping[str, Trace]
    fed_by: Mapping[str, str | None]
    #: Unix time at which each trace's clock reads 0.
    time_zeros: Mapping[str, float | None]
    #: What the rails at the top are added up in.
    quantity: Quantity
    explanations: Mapping[str, Explanation]
    sections: Sequence[Window]
    states: Sequence[LineState]
    pending: bool

    @cached_property
    def top(self) -> dict[str, Trace]:
        return {name: self.traces[name] for name in top_rails(self.traces, self.fed_by)}

    @cached_property
    def total(self) -> Explanation | None:
        found = [self.explanations[name] for name in self.top if name in self.explanations]
        summable = len(found) == len(self.top) and all(each.quantity == self.quantity for each in found)
        return combined(found) if summable else None

    def mean(self, quantity: Quantity) -> float | None:
        """Give the total's, unless a rail lacks the quantity, or currents at different voltages would be added."""
        if quantity != "power_w" and not adds_currents(list(self.top.values())):
            return None
        means = [trace.stats(quantity).mean for trace in self.top.values()]
        return known_figure(fmean(means) if quantity == "voltage_v" else sum(means))

    def integral(self, quantity: Quantity) -> float | None:
        return known_figure(sum(trace.stats(quantity).integral for trace in self.top.values()))

    def unix_s(self, rail: str, time_s: float) -> float | None:
        time_zero = self.time_zeros[rail]
        return None if time_zero is None else time_zero + time_s


def known_figure(value: float) -> float | None:
    return None if math.isnan(value) else value
