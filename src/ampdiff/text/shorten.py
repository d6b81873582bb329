"""The one place where a reply is cut: to fit a model's context, or a terminal's screen."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, Literal, NamedTuple, TypeVar

from ampdiff.answers.base import Answer, Line
from ampdiff.core.result import plain
from ampdiff.core.units import counted
from ampdiff.text.reply import Caveat, Reply

Kind = TypeVar("Kind", bound=Answer)
#: Given an answer and its whole reply, it yields ever leaner replies.
Drafts = Callable[[Kind, Reply], Iterable[Reply]]

#: Hosts cut long results, and a model's attention is dear.
MOST_BYTES = 2000
#: What the envelope adds to a summary, its data and its warnings.
_ENVELOPE_BYTES = 70
#: No more entries than this of any list fit, so no more are tried.
_MOST_ENTRIES = 100
#: An entry of `data` waits this much longer for its place than its line, which says the same in fewer bytes.
_DATA_DELAY = 1.5


class _Series(NamedTuple):
    """Things of which only the first few may be kept."""

    place: Literal["warnings", "lines", "data"]
    #: A line's topic, or a list's path.
    name: str = ""


_MINOR_WARNINGS = _Series("warnings")
_DRAFTS: dict[type[Answer], Drafts[Any]] = {}


def drafts(kind: type[Kind]) -> Callable[[Drafts[Kind]], Drafts[Kind]]:
    """Register leaner wordings for a type of answer whose list cannot simply lose its tail."""

    def register(function: Drafts[Kind]) -> Drafts[Kind]:
        _DRAFTS[kind] = function
        return function

    return register


def for_model(answer: Answer, reply: Reply) -> Reply:
    """Take the fullest draft that fits, or else shorten the last."""
    if type(answer) in _DRAFTS and _envelope_bytes(reply) > MOST_BYTES:
        whole = reply
        for reply in _DRAFTS[type(answer)](answer, whole):
            if _envelope_bytes(reply) <= MOST_BYTES:
                break
    return shorten(reply)


def with_rows(
    data: dict[str, Any], name: str, rows: list[dict[str, Any]], keys: Collection[str]
) -> dict[str, Any]:
    """Put these rows, with only these keys, in place of a list in `data`, and count what is then missing."""
    lean = [{key: value for key, value in row.items() if key in keys} for row in rows]
    missing = {
        name: len(data[name]) - len(rows),
        f"{name}.keys": len({key for row in data[name] for key in row if key not in keys}),
    }
    return _noting(data | {name: lean}, {path: count for path, count in missing.items() if count})


def shorten(reply: Reply, *, text_only: bool = False) -> Reply:
    """Drop detail, and then minor caveats, until the reply fits. A decisive caveat stays, whatever its size.

    With `text_only`, for a terminal, only lines are dropped, and only the summary need fit.
    """
    size: Callable[[Reply], int] = _summary_bytes if text_only else _envelope_bytes
    if size(reply) <= MOST_BYTES:
        return reply
    if not text_only:
        reply = _without_spare_keys(reply)
        if size(reply) <= MOST_BYTES:
            return reply
    lengths = _lengths(reply, text_only)
    kept = {series: _fewest(reply, series) for series in lengths}
    full: set[_Series] = set()
    for series in _by_priority(reply, lengths):
        if series in full or kept[series] == lengths[series]:
            continue
        longer = kept | {series: kept[series] + 1}
        if size(_cut(reply, longer, lengths, text_only)) <= MOST_BYTES:
            kept = longer
        else:
            full.add(series)
    return _cut(reply, kept, lengths, text_only)


def _fewest(reply: Reply, series: _Series) -> int:
    decides = reply.details[series.name].decides if series.place == "data" else None
    rows = _at(reply.data, series.name) if decides else ()
    return max((number for number, row in enumerate(rows, 1) if decides and decides(row)), default=0)


def _summary_bytes(reply: Reply) -> int:
    return len(reply.summary.encode(errors="replace"))


def _envelope_bytes(reply: Reply) -> int:
    text = json.dumps([reply.summary, plain(reply.data), reply.warnings], ensure_ascii=False)
    return len(text.encode(errors="replace")) + _ENVELOPE_BYTES


def _topic(path: str) -> str:
    return path.rpartition(".")[2]


def _at(data: Any, path: str) -> Any:
    for key in path.split("."):
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _with(data: dict[str, Any], path: str, value: Any) -> dict[str, Any]:
    key, _, rest = path.partition(".")
    return data | {key: _with(data[key], rest, value) if rest else value}


def _noting(data: dict[str, Any], missing: Mapping[str, int]) -> dict[str, Any]:
    return data | {"shortened": data.get("shortened", {}) | dict(missing)} if missing else data


def _without_spare_keys(reply: Reply) -> Reply:
    data = reply.data
    for path, detail in reply.details.items():
        found = _at(data, path)
        rows = found if isinstance(found, list) else [found or {}]
        spare = {key for key in detail.spare_keys for row in rows if key in row}
        if spare:
            brief = [{key: value for key, value in row.items() if key not in spare} for row in rows]
            data = _with(data, path, brief if isinstance(found, list) else brief[0])
            data = _noting(data, {f"{path}.keys": len(spare)})
    return replace(reply, data=data)


def _lengths(reply: Reply, text_only: bool) -> dict[_Series, int]:
    """Count what may be cut."""
    topics = Counter(line.topic for line in reply.lines)
    lengths = {_Series("lines", _topic(path)): topics[_topic(path)] for path in reply.details}
    if not text_only:
        lengths[_MINOR_WARNINGS] = sum(not caveat.decisive for caveat in reply.caveats)
        for path, detail in reply.details.items():
            if detail.weight:
                lengths[_Series("data", path)] = len(_at(reply.data, path) or ())
    return {series: length for series, length in lengths.items() if length}


def _by_priority(reply: Reply, lengths: Mapping[_Series, int]) -> list[_Series]:
    """Name a series once for each of its entries, in the order in which they earn a place."""
    weights = {}
    for path, detail in reply.details.items():
        weights[_Series("lines", _topic(path))] = detail.weight
        weights[_Series("data", path)] = detail.weight / _DATA_DELAY
    turns = [
        (0.0 if series == _MINOR_WARNINGS else number / weights[series], series)
        for series, length in lengths.items()
        for number in range(1, min(length, _MOST_ENTRIES) + 1)
    ]
    return [series for _, series in sorted(turns, key=lambda turn: turn[0])]


def _cut(reply: Reply, kept: Mapping[_Series, int], lengths: Mapping[_Series, int], text_only: bool) -> Reply:
    missing = {series: lengths[series] - count for series, count in kept.items() if count < lengths[series]}
    data = reply.data
    for series in missing:
        if series.place == "data":
            data = _with(data, series.name, _first(_at(data, series.name), kept[series]))
    counts = {
        series.name or "warnings": count for series, count in missing.items() if series.place != "lines"
    }
    lines = _kept_lines(reply, kept)
    if left_out := _left_out(reply, missing):
        advice = " `--all` shows them." if text_only else ""
        lines.append(Line(f"Left out for length: {', '.join(left_out)}.{advice}"))
    caveats = _kept_caveats(reply, kept[_MINOR_WARNINGS]) if _MINOR_WARNINGS in missing else reply.caveats
    return replace(reply, lines=lines, data=_noting(data, counts), caveats=caveats)


def _first(entries: list[Any] | dict[str, Any], count: int) -> list[Any] | dict[str, Any]:
    return dict(islice(entries.items(), count)) if isinstance(entries, dict) else entries[:count]


def _kept_lines(reply: Reply, kept: Mapping[_Series, int]) -> list[Line]:
    room = {series.name: count for series, count in kept.items() if series.place == "lines"}
    seen: Counter[str] = Counter()
    lines = []
    for line in reply.lines:
        seen[line.topic] += 1
        if line.topic not in room or seen[line.topic] <= room[line.topic]:
            lines.append(line)
    return lines


def _kept_caveats(reply: Reply, minor_count: int) -> list[Caveat]:
    minor = [caveat for caveat in reply.caveats if not caveat.decisive][:minor_count]
    return [caveat for caveat in reply.caveats if caveat.decisive or caveat in minor]


def _left_out(reply: Reply, missing: Mapping[_Series, int]) -> list[str]:
    nouns = {_topic(path): detail.noun for path, detail in reply.details.items()}
    counts = [
        f"{count} of the {nouns[series.name]}" for series, count in missing.items() if series.place == "lines"
    ]
    if _MINOR_WARNINGS in missing:
        counts.append(counted(missing[_MINOR_WARNINGS], "minor warning"))
    return counts
