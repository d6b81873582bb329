"""One kind of wake: how often it comes, what it costs, and how sure both are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.estimate import Estimate, series_mean, widest
from ampdiff.analysis.kinds import jitter
from ampdiff.analysis.lengths import usual_length
from ampdiff.analysis.profiles import Profile, WakeReader
from ampdiff.analysis.rates import Clock, long_run_rate
from ampdiff.analysis.sampling import Sampling, how_sampled
from ampdiff.analysis.wakes import Wakes, is_brief
from ampdiff.core.blocks import Floats
from ampdiff.core.meter import Quantity
from ampdiff.core.trace import Trace

_LATEST_WAKES = 20


@dataclass(frozen=True, kw_only=True, eq=False)
class Activity:
    """`charge` and `peak` are in C and A, or in J and W for a trace judged by power."""

    count: int
    #: The usual time from one to the next. None if it came once.
    period_s: float | None
    regular: bool
    #: How far it strays from a clock, in periods.
    jitter: float
    #: It came several times, and then no more for much longer than its period.
    stopped: bool
    #: Of one occurrence, with the floor beneath it.
    duration_s: float
    charge: float
    peak: float
    #: Of all the charge in the trace.
    share: float
    #: Occurrences a second in the long run, and the charge of each above the floor.
    rate: Estimate
    excess: Estimate
    #: When it first came, and whether any occurrence touches an end of the data.
    first_s: float
    cut: bool
    sampling: Sampling | None
    #: Empty in an explanation that came from another bench.
    wakes: Wakes = field(repr=False)
    #: None likewise.
    reader: WakeReader | None = field(default=None, repr=False)

    @property
    def level(self) -> float:
        """Give the mean level during one occurrence."""
        return min(self.charge / self.duration_s, self.peak) if self.duration_s else self.peak

    @property
    def beneath(self) -> float:
        """Give the charge of the floor beneath one occurrence."""
        return self.charge - self.excess.value

    @property
    def profiles(self) -> list[Profile]:
        """Read some of its usual wakes closely. There are none where the meter is too slow to show their shape."""
        is_too_coarse = self.sampling and self.sampling.samples < tuning.STAGE_SAMPLES
        return [] if self.reader is None or is_too_coarse else self.reader.usual

    @property
    def turns_kept(self) -> float:
        """Give the share of its timer's turns in which it comes: the rest are pauses, or another wake's."""
        if not (self.regular and self.period_s and self.is_repeated):
            return 1.0
        return min(self.rate.value * self.period_s, 1.0)

    @property
    def duty(self) -> float:
        """Give the share of the time for which it keeps its period: 1, unless it comes in bursts."""
        return self.turns_kept if self.turns_kept < tuning.BEAT_SHARE else 1.0

    @property
    def beats_throughout(self) -> bool:
        return self.regular and self.duty == 1

    @property
    def is_repeated(self) -> bool:
        return self.count >= tuning.REPEATED

    @property
    def load(self) -> Estimate:
        """What it adds to the long-run average."""
        excess = self.excess.widened(tuning.LONE_SPREAD * self.excess.value if self.count == 1 else 0)
        return self.rate.times(excess)

    @property
    def sampling_error(self) -> float:
        """What its load may owe to where the samples fell. `load` leaves it out, since it can cancel between runs."""
        return self.sampling.bias * self.load.value if self.sampling else 0.0

    def spans(self, start_s: float = -math.inf, end_s: float = math.inf) -> Floats:
        """The start and end of each occurrence that touches a window, a row each."""
        inside = self.wakes[(self.wakes["end_s"] > start_s) & (self.wakes["start_s"] < end_s)]
        return np.column_stack((inside["start_s"], inside["end_s"]))


@dataclass(frozen=True, kw_only=True)
class Setting(Clock):
    """What the activities of a trace have in common."""

    trace: Trace
    quantity: Quantity
    floor: float
    #: The floor has several levels, so that a wake may stand on another than `floor`.
    has_steps: bool
    #: Hum may move the floor this far, as it slides past wakes that keep step with it.
    hum_bias: float
    #: The charge that shares are taken of.
    charge: float
    #: When the slowest regular wake came, if it shows several cycles.
    cycles_s: Floats | None
    #: The wakes of each kind.
    kinds: Sequence[Wakes]
    #: The wakes that touch an end or a gap, even those that no activity lists.
    cut: Wakes


def describe(turns: Wakes, parts: Wakes, setting: Setting) -> Activity:
    """`parts` are what an end or a gap left of other occurrences. They count only towards its share."""
    starts_s = turns["start_s"]
    # Hidden turns are counted, but only those that were seen can be looked at.
    wakes = turns if turns["hidden"].all() else turns[~turns["hidden"]]
    excess = series_mean(wakes["excess"]).at(float(turns["excess"].mean(dtype=np.float64)))
    # A host's length and peak may be those of the wake that it hid.
    alone = wakes if wakes["host"].all() else wakes[~wakes["host"]]
    floor = float(alone["floor"].mean()) if setting.has_steps else setting.floor
    duration_s, beneath = usual_length(alone, setting.trace, setting.quantity, floor, setting.bin_s)
    train = setting.train_length(starts_s)
    period_s = (setting.period_s(starts_s) if train == 1 else None) or _shared_period_s(turns, setting)
    partial = float(parts["excess"].sum())
    cut_turns = partial / excess.value / train
    rate = long_run_rate(turns[::train], cut_turns, setting, setting.cycles_s).scaled(train)
    charge = excess.value + beneath
    spent = len(turns) * charge + partial
    sampling = how_sampled(wakes, setting.trace, setting.quantity, setting.floor)
    if sampling:
        rate = widest(rate, Estimate(rate.value, rate.value * sampling.count_error(len(wakes))))
    return Activity(
        count=len(turns),
        period_s=period_s or _mean_interval_s(starts_s, setting),
        regular=period_s is not None,
        jitter=jitter(starts_s) if len(turns) >= tuning.REPEATED else 1.0,
        stopped=_has_stopped(turns, setting),
        duration_s=duration_s,
        charge=charge,
        peak=_usual_peak(alone, setting.bin_s),
        share=min(spent / setting.charge, 1.0) if setting.charge > 0 else 0.0,
        rate=rate,
        excess=excess,
        first_s=float(wakes["start_s"][0]),
        cut=bool(wakes["cut"].any()),
        sampling=sampling,
        wakes=wakes,
        reader=WakeReader(setting.trace, setting.quantity, wakes, setting.floor),
    )


def _shared_period_s(turns: Wakes, setting: Setting) -> float | None:
    """Give the period of a timer whose other turns are a rarer wake's, as where every fourth reading is sent."""
    if len(turns) < tuning.ROUTINE_WAKES:
        return None
    for other in setting.kinds:
        if len(other) < tuning.BEAT_SHARE * len(turns):
            starts_s = np.sort(np.append(turns["start_s"], other["start_s"]))
            period_s = setting.period_s(starts_s)
            if period_s and (intervals_s := setting.unbroken(starts_s)).std() < tuning.CLOCKLIKE * period_s:
                # A timer that runs through each sleep is late after the longer wake.
                is_near = np.abs(intervals_s - np.median(intervals_s)) < 2 * setting.bin_s
                return float(intervals_s[is_near].mean()) if is_near.mean() > 0.5 else period_s
    return None


def _mean_interval_s(starts_s: Floats, setting: Setting) -> float | None:
    if len(starts_s) == 1:
        return None
    if len(setting.unbroken(starts_s)) == 0:
        return setting.covered_s / len(starts_s)
    return float(np.diff(setting.seen_s(starts_s)).mean())


def sampling_error(activities: Sequence[Activity]) -> float:
    """Kinds of a single sample may all be glimpses of one wake, and share their luck."""
    single = [each for each in activities if each.sampling and each.sampling.single]
    others = (each.sampling_error for each in activities if each not in single)
    return math.hypot(math.fsum(each.sampling_error for each in single), *others)


def _usual_peak(wakes: Wakes, bin_s: float) -> float:
    """Samples often miss the top of a brief wake, while a long one may have another riding on it."""
    return float(
        np.percentile(
            wakes["peak"], tuning.BRIEF_PEAK_PERCENTILE if is_brief(wakes, bin_s).mean() > 0.5 else 50
        )
    )


def _has_stopped(wakes: Wakes, setting: Setting) -> bool:
    if len(wakes) < tuning.REPEATED:
        return False
    pauses_s = np.diff(setting.seen_s(np.append(wakes["start_s"], setting.end_s)))
    latest = pauses_s[-_LATEST_WAKES:-1]
    overdue_s = tuning.STOPPED_PERIODS * latest.mean()
    # It has come back from a pause as long before, as between trains.
    return bool(pauses_s[-1] > max(overdue_s, tuning.SKIPPED_TURN * pauses_s[:-1].max()))
