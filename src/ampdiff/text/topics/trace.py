"""Words a window's points and its log."""

import math
from collections.abc import Iterator
from dataclasses import replace

from ampdiff.answers.base import Line
from ampdiff.answers.trace import LogRow, Points
from ampdiff.core.result import ExactTime
from ampdiff.core.units import counted, format_duration, format_si, format_time
from ampdiff.text.notes import Reader, Sentence, labelled
from ampdiff.text.reply import Reply, reply_to, words
from ampdiff.text.shorten import drafts

#: For a model, this many points are joined into one, and this many log lines kept, until the answer fits.
_LEANER = ((1, 20), (2, 20), (2, 10), (3, 10), (3, 6), (4, 6), (4, 4), (6, 4), (6, 2), (12, 1))
#: Who searches the log wants its lines more than the points.
_LEANER_SEARCH = ((1, 30), (3, 30), *((12, count) for count in (30, 24, 20, 16, 13, 10, 8, 6, 4, 2, 1)))
_LONGEST_LINE = 120

SENTENCES: dict[str, Sentence] = {
    "one_rail_shown": "The points are those of {meter} alone, without {others:4}. Name a meter for another.",
}


@words(Points)
def _points(answer: Points, reader: Reader) -> Iterator[Line | str]:
    step_s = answer.width_s / 10 or 1.0
    span = f"{format_time(answer.start_s, step_s)} to {format_time(answer.end_s, step_s)}"
    subject = f"{answer.label}: {labelled(answer.meter, answer.is_simulated)} from {span}"
    if not answer.points:
        yield f"{subject} has no samples."
    elif reader == "model":
        yield f"{subject}, as time_s mean/max:"
        yield "; ".join(_brief_point(point, answer.unit, step_s) for point in answer.points)
    elif answer.match is None:
        yield f"{subject}, {format_duration(answer.width_s)} a point:"
        yield f"{'From':>12}{'Mean':>12}{'Lowest':>12}{'Highest':>12}"
        for time_s, *levels in answer.points:
            cells = [
                format_time(time_s, step_s),
                *(format_si(level, answer.unit, digits=3) for level in levels),
            ]
            yield "".join(f"{cell:>12}" for cell in cells)
    yield _log_heading(answer)
    yield from (f"{format_time(row.time_s)} {_entry(row)}" for row in answer.log)
    if answer.log and len(answer.log) < answer.log_count:
        yield f"For the other {answer.log_count - len(answer.log)}, search, or start the window after that time."


def _brief_point(point: tuple[float, float, float, float], unit: str, step_s: float) -> str:
    time_s, mean, _, high = point
    levels = dict.fromkeys(format_si(level, unit, digits=2).replace(" ", "") for level in (mean, high))
    return f"{format_time(time_s, step_s).removesuffix(' s')} {'/'.join(levels)}"


def _log_heading(answer: Points) -> str:
    if answer.match is None:
        return f"Log lines and marks: {answer.log_count}." if answer.log_count else "No log lines or marks."
    if not answer.log_count:
        return f"No log line or mark holds {answer.match[:_LONGEST_LINE]!r}."
    return f"{answer.match[:_LONGEST_LINE]!r} is in {counted(answer.log_count, 'line')}."


def _entry(row: LogRow) -> str:
    return f"[{'mark' if row.kind == 'user' else row.kind}] {row.text!r}" if row.kind else repr(row.text)


@drafts(Points)
def _fewer_points(answer: Points, whole: Reply) -> Iterator[Reply]:
    """Join neighbouring points, so that they still cover the window and keep every peak."""
    for joined, lines in _LEANER if answer.match is None else _LEANER_SEARCH:
        log = tuple(
            replace(row, time_s=round(row.time_s, 3), text=row.text[:_LONGEST_LINE])
            for row in answer.log[:lines]
        )
        lean = replace(
            answer, points=tuple(_joined(answer, joined)), log=log, width_s=answer.width_s * joined
        )
        missing = {"points": len(answer.points) - len(lean.points), "log": answer.log_count - len(log)}
        reply = reply_to(lean, "model")
        shortened = {name: count for name, count in missing.items() if count}
        yield replace(reply, data=reply.data | ({"shortened": shortened} if shortened else {}))


def _joined(answer: Points, count: int) -> Iterator[tuple[float, float, float, float]]:
    decimals = max(math.ceil(-math.log10(answer.width_s / 10)), 0)
    for first in range(0, len(answer.points), count):
        times_s, means, lows, highs = zip(*answer.points[first : first + count], strict=True)
        weights = answer.covered_s[first : first + count]
        mean = sum(level * weight for level, weight in zip(means, weights, strict=True)) / sum(weights)
        time_s = ExactTime(round(times_s[0], decimals))
        yield time_s, _rounded(mean), _rounded(min(lows)), _rounded(max(highs))


def _rounded(level: float) -> float:
    return float(f"{level:.3g}")
