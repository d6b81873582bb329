"""A window of one rail as NumPy arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ampdiff.answers.files import Samples
from ampdiff.core.blocks import Block, durations, times, values
from ampdiff.core.errors import InputError
from ampdiff.core.meter import Quantity
from ampdiff.core.notes import note, verbatim
from ampdiff.findings.caveats import labels_of, output_notices
from ampdiff.findings.figures import FULL_COVERAGE
from ampdiff.findings.totals import only_trace
from ampdiff.store.sessions import Session

#: With their times, these take about 4 GB.
MOST_SAMPLES = 100_000_000


def read_samples(session: Session, meter: str | None, start_s: float | None, end_s: float | None) -> Samples:
    name, trace = only_trace(session, meter, start_s, end_s)
    if not trace.has_samples:
        hint = "Export it as CSV or Parquet, to get their averages."
        raise InputError("Only summaries were kept of this session.", hint=hint, code="no_samples")
    count = trace.stats(trace.quantity).samples
    if not count:
        raise InputError("That window has no samples.", hint="Choose another window.", code="no_samples")
    if count > MOST_SAMPLES:
        hint = "Take it in windows, with start_s and end_s, or export it as Parquet."
        raise InputError(f"That window has {count:,} samples, and the limit is {MOST_SAMPLES:,}.", hint=hint)
    blocks = list(trace.blocks())

    def column(quantity: Quantity) -> NDArray[Any] | None:
        return _joined(
            blocks, lambda block: values(block, quantity, mains=trace.info.mains), np.float64, np.nan
        )

    caveats = verbatim(trace.info.warnings)
    if trace.coverage < FULL_COVERAGE:
        caveats.append(note("has_gaps", coverage=trace.coverage))
    if trace.voltage_assumed:
        caveats.append(note("voltage_assumed"))
    return Samples(
        session=session.id,
        meter=name,
        time_s=np.concatenate([times(block) for block in blocks]),
        duration_s=np.concatenate([durations(block) for block in blocks]),
        current_a=column("current_a"),
        voltage_v=column("voltage_v"),
        power_w=column("power_w"),
        digital=_joined(blocks, lambda block: block.digital, np.uint8, 0),
        label=session.label,
        notices=output_notices({name: trace.output}),
        caveats=tuple(caveats),
        labels=labels_of([trace]),
    )


def _joined(
    blocks: Sequence[Block], column: Callable[[Block], NDArray[Any] | None], dtype: type, missing: float
) -> NDArray[Any] | None:
    """Join one column of every block, unless none has it."""
    joined: NDArray[Any] | None = None
    start = 0
    for block in blocks:
        if (part := column(block)) is not None:
            if joined is None:
                joined = np.full(sum(map(len, blocks)), missing, dtype)
            joined[start : start + len(block)] = part
        start += len(block)
    return joined
