"""Waveforms with known answers, built sample by sample and so independent of the simulated board."""

import numpy as np

from ampdiff.core.blocks import Block
from ampdiff.core.meter import MeterInfo
from ampdiff.core.trace import MemoryTrace


class Waveform:
    def __init__(self, duration_s, level_a, *, rate_hz=2000, noise_a=None, seed=0):
        self.rate_hz, self.duration_s = rate_hz, duration_s
        self.rng = np.random.default_rng(seed)
        count = round(duration_s * rate_hz)
        self.times_s = np.arange(count) / rate_hz
        self.current_a = level_a + self.rng.normal(0, level_a / 20 if noise_a is None else noise_a, count)

    def span(self, start_s, end_s):
        return slice(max(round(start_s * self.rate_hz), 0), max(round(end_s * self.rate_hz), 0))

    def add(self, start_s, length_s, current_a):
        first = round(start_s * self.rate_hz)
        self.current_a[max(first, 0) : max(first + round(length_s * self.rate_hz), 0)] += current_a
        return self

    def every(self, period_s, length_s, current_a, *, first_s=None, until_s=None, skip=(), spread=0.0):
        first_s = self.rng.uniform(0, period_s) if first_s is None else first_s
        for number, start_s in enumerate(np.arange(first_s, until_s or self.duration_s, period_s)):
            if number not in skip:
                self.add(start_s, length_s, current_a * self.rng.normal(1, spread))
        return self

    def between(self, level_a, before_s, after_s):
        """Put a meter's offset, or a sleep as deep, before and after it."""
        before, after = (self.rng.normal(level_a, 2e-7, each * self.rate_hz) for each in (before_s, after_s))
        self.current_a = np.concatenate([before, self.current_a, after])
        return self

    def hum(self, amplitude_a, hz=50.0):
        self.current_a += amplitude_a * np.sin(2 * np.pi * hz * self.times_s + self.rng.uniform(0, 6))
        return self

    def scale(self, factor):
        self.current_a *= factor
        return self

    def trace(self, *, markers=(), gaps=(), volts=None, digital=None, **info):
        current_a = self.current_a.astype(np.float32)
        for gap in gaps:
            current_a[self.span(gap.start_s, gap.end_s)] = np.nan
        voltage_v = None if volts is None else np.full(len(current_a), volts, np.float32)
        quantities = ("current_a",) if volts is None else ("current_a", "voltage_v")
        info = {"model": "test", "rate_hz": self.rate_hz, "digital_lines": 0 if digital is None else 8} | info
        block = Block(
            start_s=0.0,
            interval_s=1 / self.rate_hz,
            current_a=current_a,
            voltage_v=voltage_v,
            digital=digital,
        )
        return MemoryTrace(MeterInfo(quantities=quantities, **info), [block], markers, gaps)


def beacon(duration_s=30, *, floor_a=3e-6, period_s=1.0, length_s=0.005, peak_a=8e-3, **options):
    """43 µA by default: 3 in the floor, 40 in the wakes."""
    return Waveform(duration_s, floor_a, **options).every(period_s, length_s, peak_a, spread=0.01)


def modem(duration_s, *, idle_a=40e-6, pages_until_s=18):
    """It attaches for 7 s, is paged over an idle level, and then sleeps at 4 µA."""
    wave = Waveform(duration_s, 4e-6, rate_hz=100).add(0, pages_until_s, idle_a)
    wave.every(0.16, 0.06, 35e-3, first_s=0, until_s=7).add(1.5, 1.2, 30e-3)
    return wave.every(0.64, 0.02, 12e-3, first_s=7.3, until_s=pages_until_s)


#: Each stage's length and level: boot, sensor, transmit, wait, receive.
NODE = ((0.012, 20e-3), (0.04, 8e-3), (0.006, 110e-3), (0.1, 12e-3), (0.005, 30e-3))


def staged(stages=NODE, *, wakes=10, period_s=1.0, seed=0, rate_hz=10_000, odd=None):
    """Wakes that begin 0.3 s into each period. `odd` gives other stages for some of them, by number."""
    wave = Waveform(wakes * period_s, 5e-6, rate_hz=rate_hz, seed=seed)
    for number in range(wakes):
        start_s = number * period_s + 0.3
        for length_s, level_a in (odd or {}).get(number, stages):
            end_s = start_s + length_s * wave.rng.normal(1, 0.005)
            span = wave.span(start_s, end_s)
            wave.current_a[span] = level_a * wave.rng.normal(1, 0.02, span.stop - span.start)
            start_s = end_s
    return wave


def radio(seed, *, packets=3, send_s=3e-4, send_a=7e-3, listen_a=6e-3, answered=0.0):
    """A Bluetooth node at 100 kS/s. It listens after each packet, and answers a scanner after a share of them."""
    wave = Waveform(3, 2.5e-6, rate_hz=100_000, seed=seed)
    packet = [(1.3e-4, 3.2e-3), (send_s, send_a), (1.4e-4, 3.4e-3), (1e-4, listen_a)]
    answer = [(1.5e-4, listen_a), (1.4e-4, 3.4e-3), (2.5e-4, send_a)]
    awake_a = np.zeros(len(wave.current_a))
    for start_s in np.arange(0.05, 2.9, 0.1):
        stages = [(6e-5, 3.5e-3), (3.5e-4, 1.2e-3), (9e-4, 3.5e-4)]
        for _ in range(packets):
            stages += [*packet, *(answer if wave.rng.random() < answered else ()), (2e-4, 1.3e-3)]
        at_s = start_s + wave.rng.uniform(0, 0.01)
        for length_s, level_a in [*stages, (3e-4, 2.3e-3)]:
            awake_a[wave.span(at_s, at_s + length_s)] = level_a
            at_s += length_s
    # The board's capacitors round each step.
    rounded_a = np.convolve(awake_a, 0.5 ** np.arange(1, 12))[: len(awake_a)]
    wave.current_a += rounded_a * wave.rng.normal(1, 0.04, len(awake_a))
    return wave


def paging(seed):
    """A modem at 100 S/s, whose wake ends in two trains of pagings."""
    wave = Waveform(500, 3e-6, rate_hz=100, seed=seed)
    for start_s in range(40, 500, 120):
        at_s = start_s
        for length_s, level_a in ((0.4, 6e-3), (1.2, 35e-3), (0.3, 110e-3), (0.5, 35e-3)):
            length_s *= wave.rng.normal(1, 0.1)
            wave.add(at_s, length_s, level_a)
            at_s += length_s
        wave.add(at_s, 10, 1e-3).every(0.32, 0.04, 30e-3, first_s=at_s, until_s=at_s + 10)
        wave.add(at_s + 10, 20, 2e-5).every(2.56, 0.03, 20e-3, first_s=at_s + 11, until_s=at_s + 30)
    return wave
