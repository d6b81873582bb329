"""What the scenarios of `faults.py` share: a node drawn at random, and ways to ask about it."""

from dataclasses import dataclass

from judge import between
from support.waveforms import Waveform

from ampdiff.analysis.compare import compare
from ampdiff.analysis.explain import explain


def level(rng, duration_s, level_a, **options):
    return Waveform(duration_s, level_a, seed=rng.integers(2**31), **{"rate_hz": 500} | options)


@dataclass(frozen=True)
class Node:
    """Sleeps, and wakes on a timer."""

    floor_a: float
    period_s: float
    length_s: float
    wake_a: float
    duration_s: float

    @classmethod
    def drawn(cls, rng, periods_s=(1, 4), cycles=(40, 80)):
        period_s = between(rng, *periods_s)
        length_s = max(period_s * between(rng, 0.01, 0.04), 0.02)
        duration_s = period_s * rng.uniform(*cycles)
        return cls(between(rng, 3e-6, 3e-5), period_s, length_s, between(rng, 5e-3, 50e-3), duration_s)

    def asleep(self, rng):
        return level(rng, self.duration_s, self.floor_a)

    def run(self, rng, **timing):
        return self.asleep(rng).every(self.period_s, self.length_s, self.wake_a, spread=0.01, **timing)

    def part_way(self, rng, low=0.3, high=0.7):
        return self.duration_s * rng.uniform(low, high)


def told(wave, **info):
    return explain(wave.trace(**info))


def judged(before, after, **options):
    return compare([told(before)], [told(after)], **options)


def roles(found):
    return [episode.role for episode in found.episodes]


def codes(notes):
    return [each.code for each in notes]
