"""Adds to an analysis the figures between two log lines, or of each pulse of a digital line."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.stretches import between_lines, measure_spans, pulses
from ampdiff.answers.analysis import Analysis, Between
from ampdiff.answers.base import if_in
from ampdiff.core.blocks import TRIGGER_LABEL, Floats
from ampdiff.core.errors import InputError
from ampdiff.core.meter import CHARGE_UNITS
from ampdiff.core.notes import Amount, Note, note
from ampdiff.core.rails import top_rails
from ampdiff.core.trace import Trace
from ampdiff.findings.explanations import ready_by, still_analysing
from ampdiff.findings.figures import FULL_COVERAGE
from ampdiff.findings.totals import markers_of, session_traces, total_quantity
from ampdiff.store.sessions import Session

#: A log line's timing matters to a stretch that is shorter than this many times its uncertainty.
_WELL_TIMED = 10


def with_between(
    found: Analysis,
    session: Session,
    traces: Mapping[str, Trace],
    texts: Sequence[str],
    deadline: float | None,
) -> Analysis:
    if not 0 < len(texts) <= 2 or not all(text.strip() for text in texts):
        hint = "Give the text of the log line that starts a stretch, and of the one that ends it; or one digital line."
        raise InputError("`between` takes one text or two.", hint=hint, code="bad_arguments")
    if found.is_spoiled:
        return found
    fed_by = {rail.name: rail.fed_by for rail in session.manifest.rails}
    top = [traces[name] for name in top_rails(traces, fed_by)]
    every = list(session_traces(session, None, top[0].start_s, top[0].end_s).values())
    job = repr(["between", *traces, *texts, len(markers_of(every))])
    outcome = ready_by(deadline, top[0], job, lambda: _measure(top, every, texts))
    if outcome is None:
        raise still_analysing()
    between, caveats = outcome
    return replace(found, between=between, caveats=(*caveats, *found.caveats))


def _measure(
    top: Sequence[Trace], every: Sequence[Trace], texts: Sequence[str]
) -> tuple[Between, list[Note]]:
    spans_s, subject, caveats = _spans(every, texts)
    quantity = total_quantity(top)
    if not all(trace.stats(quantity) for trace in top):
        raise InputError("These rails cannot be added up.", hint="Choose one meter.")
    measured = [measure_spans(trace, quantity, spans_s) for trace in top]
    lengths_s = spans_s[:, 1] - spans_s[:, 0]
    # Fast samples go to the nearer side of an edge, so one may be missing with no gap.
    slack_s = max(trace.duration_s / (trace.stats(quantity).samples or 1) for trace in top)
    is_whole = np.min([covered_s for _, covered_s in measured], axis=0) >= FULL_COVERAGE * lengths_s - slack_s
    if not is_whole.all():
        caveats.append(note("stretches_with_gaps", count=int(np.count_nonzero(~is_whole))))
    charges = np.sum([charge for charge, _ in measured], axis=0)[is_whole]
    count = len(charges)
    cost = Amount(float(charges.mean()) if count else None, CHARGE_UNITS[quantity])
    most = Amount(float(charges.max()) if count else None, cost.unit)
    between = Between(
        count=count,
        duration_s=float(lengths_s[is_whole].mean()) if count else None,
        charge_c=cost.value if cost.unit == "C" else None,
        max_charge_c=most.value if cost.unit == "C" else None,
        energy_j=if_in("J", cost),
        max_energy_j=if_in("J", most),
        worst_s=float(spans_s[is_whole][charges.argmax(), 0]) if count else None,
        subject=subject,
        cost=cost,
        most=most,
    )
    return between, caveats


def _spans(traces: Sequence[Trace], texts: Sequence[str]) -> tuple[Floats, Note, list[Note]]:
    name, _, state = texts[0].strip().partition(" ")
    if len(texts) == 1 and state in ("", "high", "low"):
        for trace in traces:
            if (line := trace.line_number(name)) is not None:
                subject = note("each_pulse", line=trace.line_name(line), state=state or "high")
                return pulses(trace, line, high=state != "low"), subject, []
    markers = [replace(each, label=TRIGGER_LABEL) if each.is_trigger else each for each in markers_of(traces)]
    for text in texts:
        if not any(text.casefold() in marker.label.casefold() for marker in markers):
            raise InputError(
                f"No log line, mark or digital line here matches {text[:100]!r}.",
                hint="`ampdiff trace` lists the log." if markers else "This session has no log and no marks.",
                model_hint="read_power_trace lists the log."
                if markers
                else "This session has no log and no marks.",
                code="no_match",
            )
    end = texts[1] if len(texts) == 2 else None
    spans_s, unended = between_lines(markers, texts[0], end)
    caveats = [note("stretches_unended", count=unended)] if unended else []
    if overlapping := int(np.count_nonzero(spans_s[1:, 0] < spans_s[:-1, 1])):
        caveats.append(note("stretches_overlap", count=overlapping))
    if len(spans_s) and np.mean(spans_s[:, 1] - spans_s[:, 0]) < _WELL_TIMED * tuning.LOG_TIMING_S:
        caveats.append(note("log_timing"))
    return spans_s, note("each_stretch", start=texts[0][:100], end=(end or texts[0])[:100]), caveats
