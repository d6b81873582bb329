"""Samples in transit, and what is noted beside them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from ampdiff.core.meter import QUANTITIES, Quantity

Floats = NDArray[np.floating[Any]]

#: Samples spaced this closely are "fast": cut between samples, and outlined in bins.
FAST_INTERVAL_S = 0.0025
_SAMPLE_COLUMNS = (*QUANTITIES, "digital", "held")


@dataclass(frozen=True, kw_only=True, eq=False)
class Block:
    """Consecutive samples of one meter, in SI units.

    Give `start_s` and `interval_s` for even spacing, or `offsets_s` (from `start_s`, ascending) and
    `durations_s` (positive, not overlapping) for uneven. Each sample stands for the time from its own start
    to the end of its duration. NaN, and time that no sample covers, is a gap.
    """

    start_s: float
    interval_s: float | None = None
    offsets_s: Floats | None = None
    durations_s: Floats | None = None
    current_a: Floats | None = None
    voltage_v: Floats | None = None
    power_w: Floats | None = None
    #: Bit n is digital line n.
    digital: NDArray[np.uint8] | None = None
    #: True where a row only carries the previous reading forward in time.
    held: NDArray[np.bool_] | None = None
    #: The nominal voltage, where none is measured.
    assumed_voltage_v: float | None = None

    def __len__(self) -> int:
        return len(next(iter(columns(self).values())))

    @property
    def end_s(self) -> float:
        """Where the last sample ends."""
        if self.interval_s is not None:
            return self.start_s + len(self) * self.interval_s
        assert self.offsets_s is not None and self.durations_s is not None
        return self.start_s + float(self.offsets_s[-1] + self.durations_s[-1])


def columns(block: Block) -> dict[str, NDArray[Any]]:
    """The per-sample arrays that the block has, other than time."""
    return {name: array for name in _SAMPLE_COLUMNS if (array := getattr(block, name)) is not None}


def is_fast(block: Block) -> bool:
    return block.interval_s is not None and block.interval_s <= FAST_INTERVAL_S


def times(block: Block) -> Floats:
    """When each sample starts."""
    if block.offsets_s is not None:
        return block.start_s + block.offsets_s
    assert block.interval_s is not None
    return block.start_s + np.arange(len(block)) * block.interval_s


def durations(block: Block) -> Floats:
    """How long each sample stands."""
    return block.durations_s if block.durations_s is not None else np.full(len(block), block.interval_s)


def values(block: Block, quantity: Quantity, *, mains: bool = False) -> Floats | None:
    """One quantity: measured, else derived from current and the measured or assumed voltage."""
    measured: Floats | None = getattr(block, quantity)
    if measured is not None or quantity == "current_a":
        return measured
    if quantity == "voltage_v":
        assumed = block.assumed_voltage_v
        return None if assumed is None else np.full(len(block), assumed, np.float32)
    voltage = block.assumed_voltage_v if block.voltage_v is None else block.voltage_v
    return None if mains or voltage is None or block.current_a is None else block.current_a * voltage


def uneven(times_s: Floats, durations_s: Floats, **fields: Any) -> Block:
    """A block from absolute start times."""
    return Block(start_s=float(times_s[0]), offsets_s=times_s - times_s[0], durations_s=durations_s, **fields)


def take(block: Block, first: int, stop: int) -> Block:
    """Samples `first` up to `stop`."""
    cut: dict[str, Any] = {name: array[first:stop] for name, array in columns(block).items()}
    if block.interval_s is not None:
        return replace(block, start_s=block.start_s + first * block.interval_s, **cut)
    assert block.offsets_s is not None and block.durations_s is not None
    offsets = block.offsets_s[first:stop]
    return replace(
        block,
        start_s=block.start_s + float(offsets[0]),
        offsets_s=offsets - offsets[0],
        durations_s=block.durations_s[first:stop],
        **cut,
    )


def clip(block: Block, start_s: float, end_s: float) -> Block | None:
    """The part inside a window. Fast samples go to the nearer side; a slow one is shortened."""
    if start_s <= block.start_s and block.end_s <= end_s:
        return block
    if is_fast(block):
        edges = (np.array([start_s, end_s]) - block.start_s) / block.interval_s
        first, stop = np.clip(np.round(edges), 0, len(block)).astype(int).tolist()
        return take(block, first, stop) if first < stop else None
    starts = times(block)
    ends = np.minimum(starts + durations(block), end_s)
    starts = np.maximum(starts, start_s)
    inside = ends - starts > 1e-9
    if not inside.any():
        return None
    cut = {name: array[inside] for name, array in columns(block).items()}
    return uneven(starts[inside], (ends - starts)[inside], assumed_voltage_v=block.assumed_voltage_v, **cut)


def continues(block: Block, following: Block) -> bool:
    """Whether `join` can make one block of the two."""
    if block.assumed_voltage_v != following.assumed_voltage_v:
        return False
    if columns(block).keys() != columns(following).keys() or is_fast(block) != is_fast(following):
        return False
    return not is_fast(block) or _in_step(block, following)


def _in_step(block: Block, following: Block) -> bool:
    step = block.interval_s
    return (
        step is not None and step == following.interval_s and abs(following.start_s - block.end_s) < step / 4
    )


def join(blocks: Sequence[Block]) -> Block:
    """One block from several, each of which `continues` the one before."""
    first = blocks[0]
    if len(blocks) == 1:
        return first
    joined: dict[str, Any] = {
        name: np.concatenate([getattr(b, name) for b in blocks]) for name in columns(first)
    }
    if all(map(_in_step, blocks, blocks[1:])):
        return replace(first, **joined)
    return uneven(
        np.concatenate([times(block) for block in blocks]),
        np.concatenate([durations(block) for block in blocks]),
        assumed_voltage_v=first.assumed_voltage_v,
        **joined,
    )


@dataclass(frozen=True)
class Gap:
    """Time for which there is no sample, and why."""

    start_s: float
    end_s: float
    reason: str


MarkerKind = Literal["user", "window", "log", "output", "supply", "mode", "flash"]
TRIGGER_LABEL = "trigger"


@dataclass(frozen=True)
class Marker:
    """A labelled moment, or with `end_s` a labelled window.

    Kinds: `user` (marked by hand), `window` (a timed window), `log` (a line of the firmware's log), `output`
    (the label is the meter's output state from here on), and the changes `supply`, `mode` and `flash`.
    """

    time_s: float
    label: str
    kind: MarkerKind = "user"
    end_s: float | None = None
    #: How many operations (inferences, packets) the window holds.
    operations: int | None = None

    @property
    def is_trigger(self) -> bool:
        """Whether it marks a trigger's moment. It then quotes the condition, which is no line of the log."""
        return self.kind == "user" and self.label.startswith(f"{TRIGGER_LABEL}: ")

    def shifted(self, by_s: float) -> Self:
        return replace(
            self, time_s=self.time_s + by_s, end_s=None if self.end_s is None else self.end_s + by_s
        )
