"""Reads single wakes closely, each as its charge over time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.survey import per_ampere, raw_samples, sample_interval
from ampdiff.analysis.wakes import Mask, Wakes, stretches
from ampdiff.core.blocks import Floats, Marker, times
from ampdiff.core.meter import Quantity
from ampdiff.core.outline import BIN, BIN_S
from ampdiff.core.trace import Trace

#: A profile keeps this many points, however many samples the wake has.
_POINTS = 4096
#: With fewer samples than this a wake has no shape.
_FEWEST_SAMPLES = 4
#: From this length on, the stored bins show a wake as well as its samples do.
_LONG_WAKE_S = 250 * BIN_S
#: So many wakes are read, or fewer if they hold more samples than this together.
_MOST_READ = 24
_FEWEST_READ = 8
_MOST_SAMPLES = 3_000_000


@dataclass(frozen=True, eq=False)
class Profile:
    """One wake, with the floor beneath it."""

    #: Ascending, from its start to its end, and the charge taken by each of them.
    times_s: Floats
    charge: Floats
    #: The time that one sample or bin stands for.
    grain_s: float
    floor: float
    #: The share of its charge above the floor that is its own, and not another activity's.
    own: float = 1.0
    markers: Sequence[Marker] = ()
    #: For each digital line that was ever high, by name: whether it is high at each time.
    lines: Mapping[str, Mask] = field(default_factory=dict)

    @property
    def start_s(self) -> float:
        return float(self.times_s[0])

    @property
    def duration_s(self) -> float:
        return float(self.times_s[-1] - self.times_s[0])

    @property
    def total(self) -> float:
        return float(self.charge[-1])

    def charges(self, edges_s: Floats) -> Floats:
        """Give the charge between each two of these times."""
        return np.diff(np.interp(edges_s, self.times_s, self.charge))

    def levels(self, edges_s: Floats) -> Floats:
        return self.charges(edges_s) / np.maximum(np.diff(edges_s), 1e-15)

    def grid(self, most_cells: int) -> Floats:
        """Give the edges of equal cells, none finer than a sample."""
        cells = min(max(round(self.duration_s / self.grain_s), 1), most_cells)
        return np.linspace(self.times_s[0], self.times_s[-1], cells + 1)


def usual_wakes(wakes: Wakes) -> Mask:
    """Mark the wakes that cost about what most do. The others, such as retries, are variants."""
    excess = wakes["excess"].astype(np.float64)
    middle = float(np.percentile(excess, 50, method="lower"))
    deviations = np.abs(excess - middle)
    reach = max(tuning.VARIANT_CHARGE * middle, tuning.VARIANT_DEVIATIONS * float(np.median(deviations)))
    usual: Mask = deviations <= reach
    return usual


@dataclass(frozen=True, eq=False)
class WakeReader:
    """Reads the wakes of one activity from their trace, when asked."""

    trace: Trace
    quantity: Quantity
    wakes: Wakes
    floor: float

    @cached_property
    def usual(self) -> list[Profile]:
        """Read some of the usual wakes, spread evenly over their range of charge."""
        usual = self.wakes[usual_wakes(self.wakes)]
        if not usual["cut"].all():
            usual = usual[~usual["cut"]]
        length_s = float(np.mean(usual["end_s"] - usual["start_s"]))
        is_long = length_s >= _LONG_WAKE_S
        grain_s = BIN_S if is_long else sample_interval(self.trace, self.quantity)
        affordable = int(np.clip(_MOST_SAMPLES * grain_s / length_s, _FEWEST_READ, _MOST_READ))
        count = min(affordable, len(usual))
        picks = np.argsort(usual["excess"])[((np.arange(count) + 0.5) / count * len(usual)).astype(int)]
        attempts = (
            self.read(wake, with_lines=number == 0 or not is_long)
            for number, wake in enumerate(usual[np.sort(picks)])
        )
        read = [profile for profile in attempts if profile]
        alone = [profile for profile in read if profile.own == 1]
        return alone if len(alone) >= min(tuning.REPEATED, len(read)) else read

    def read(self, wake: Wakes, *, with_lines: bool = True) -> Profile | None:
        """Give None where the meter was too slow to show a shape."""
        view = self.trace.window(float(wake["start_s"]), float(wake["end_s"]))
        starts_s, seconds, levels = _levels(view, self.quantity)
        if len(levels) < _FEWEST_SAMPLES:
            return None
        # What stands above its own peak is another activity, riding on it.
        levels = np.minimum(levels, wake["peak"])
        # A lost sample takes the level of the one before it.
        edges_s = np.append(starts_s, starts_s[-1] + seconds[-1])
        charge = np.append(0.0, np.cumsum(levels * np.diff(edges_s)))
        risen = charge - self.floor * (edges_s - edges_s[0])
        first, last = _extent(risen)
        most = max(tuning.STRAY_SHARE, pulse_share(wake, self.quantity))
        first, last = without_strays(risen, first, last, most)
        if last - first < _FEWEST_SAMPLES:
            return None
        kept = np.unique(np.linspace(first, last, min(_POINTS, last - first + 1)).round().astype(int))
        is_ridden = risen[-1] > (1 + tuning.RIDDEN) * wake["excess"]
        announced = self.trace.window(edges_s[first] - tuning.LOG_TIMING_S, edges_s[last])
        return Profile(
            times_s=edges_s[kept],
            charge=charge[kept] - charge[first],
            grain_s=float(np.median(seconds)),
            floor=self.floor,
            own=float(wake["excess"] / risen[-1]) if is_ridden else 1.0,
            markers=[marker for marker in announced.markers() if marker.kind in ("log", "user")],
            lines=_lines(view, edges_s[kept]) if with_lines else {},
        )


def _levels(view: Trace, quantity: Quantity) -> tuple[Floats, Floats, Floats]:
    """Give the start, length and value of each valid sample, or of each bin of a long wake."""
    if view.has_samples and view.duration_s < _LONG_WAKE_S:
        starts_s, seconds, levels = raw_samples(view, quantity)
        valid = np.isfinite(levels)
        return starts_s[valid], seconds[valid], levels[valid]
    bins = np.concatenate([np.empty(0, BIN), *view.outline(quantity)])
    return bins["start_s"], bins["covered_s"], bins["mean"]


def _extent(risen: Floats) -> tuple[int, int]:
    """Find where the charge above the floor begins and stops growing. Noise cancels in it, and dips are left out."""
    last = int(np.argmax(risen - np.minimum.accumulate(risen)))
    first = int(np.argmin(risen[: last + 1]))
    inside = risen[first : last + 1]
    margin = tuning.EDGE_CHARGE * (inside[-1] - inside[0])
    begins = np.flatnonzero(inside <= inside[0] + margin)[-1]
    ends = np.flatnonzero(inside >= inside[-1] - margin)[0]
    return first + int(begins), first + int(ends)


def pulse_share(wake: Wakes, quantity: Quantity) -> float:
    """Give the most that a regulator's pulse may hold of this wake's charge."""
    return min(tuning.REFRESH_PULSE_C * per_ampere(quantity) / float(wake["excess"]), tuning.PULSE_SHARE)


def without_strays(risen: Floats, first: int, last: int, most: float) -> tuple[int, int]:
    """Leave out a pulse that came just before the wake, or just after it, with less than `most` of its charge."""
    shares = (risen[first : last + 1] - risen[first]) / (risen[last] - risen[first] or 1.0)
    begins, ends = stretches(np.diff(shares) * len(shares) < tuning.STRAY_SHARE)
    is_rest = ends - begins >= max(tuning.STRAY_SHARE * len(shares), 2)
    leading = ends[is_rest & (shares[ends] < most)]
    trailing = begins[is_rest & (shares[begins] > 1 - most)]
    return first + int(leading.max(initial=0)), first + int(trailing.min(initial=last - first))


def _lines(view: Trace, times_s: Floats) -> dict[str, Mask]:
    if not (view.info.digital_lines and view.has_samples):
        return {}
    bits = np.zeros(len(times_s), np.uint8)
    for block in view.blocks():
        if block.digital is not None:
            inside = (times_s >= block.start_s) & (times_s <= block.end_s)
            bits[inside] = block.digital[np.searchsorted(times(block), times_s[inside], side="right") - 1]
    high = {view.line_name(line): (bits >> line & 1).astype(bool) for line in range(view.info.digital_lines)}
    return {name: mask for name, mask in high.items() if mask.any()}
