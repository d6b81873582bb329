"""JSON Lines, and a JSON list of objects. Nested keys are joined with dots."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from typing import Any

from ampdiff.core.units import counted
from ampdiff.formats import mlperf
from ampdiff.formats.capture import MOST_LOADED_BYTES, Capture, Source, damaged, no_samples, unknown_format
from ampdiff.formats.table import reader
from ampdiff.formats.table.arrays import strings
from ampdiff.formats.table.cells import BATCH_ROWS, SAMPLE_ROWS, Batch, Table, check_width
from ampdiff.formats.table.text import Text

_DEEPEST = 4
#: Under a code fence or a comment too, so that the refusal is about those.
_JSON = re.compile(r'(\s*(```|//).*\n)*\s*(\[\s*[\[{\]]|\{\s*["}])')
Record = dict[str, str]


def is_json(head: str) -> bool:
    return bool(_JSON.match(head) or re.search(r'(?m)^\{".*\}\n\{"', head[:4096]))


def _flat(value: dict[str, Any], prefix: str = "", depth: int = 0) -> Record:
    record: Record = {}
    for key, item in value.items():
        if isinstance(item, dict) and depth < _DEEPEST:
            record |= _flat(item, f"{prefix}{key}.", depth + 1)
        elif isinstance(item, str):
            record[prefix + key] = item.encode(errors="replace").decode()
        elif item is None:
            record[prefix + key] = ""
        elif isinstance(item, int | float):
            record[prefix + key] = repr(item)
    return record


def _is_lines(head: str) -> bool:
    is_list = re.search(r"(?m)^ *\[", head[: head.find("{") + 1])
    return not is_list and bool(re.search(r"(?m)^ *\{[^\[\n]*\} *$|\} *\n\s*\{|\A\{.*\},\n\{", head[:65536]))


def read(source: Source, text: Text) -> Capture:
    if _is_lines(text.head):
        return reader.read(source, _table("JSON Lines", lambda: _lines(text, source.warnings)))
    try:
        document = json.loads(text.whole(MOST_LOADED_BYTES))
    except (ValueError, RecursionError) as error:
        raise damaged(f"it is not valid JSON ({error})") from error
    if mlperf.is_results(document):
        return mlperf.read_results(document)
    objects = _objects(document)
    return reader.read(source, _table("JSON", lambda: map(_flat, objects)))


def _objects(document: Any) -> list[dict[str, Any]]:
    """The rows of a list of objects, of an object that holds one such list, or of an object of columns."""
    if isinstance(document, dict):
        lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
        tables = [value for value in lists.values() if isinstance(value[0], dict)]
        if len(tables) == 1:
            document = tables[0]
        elif len({len(value) for value in lists.values()}) == 1:
            document = [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    if not isinstance(document, list) or not all(isinstance(item, dict) for item in document):
        raise unknown_format(
            "This JSON is not a table.", "Write one object for each sample, in a list or one a line."
        )
    return document


def _lines(text: Text, warnings: list[str]) -> Iterator[Record]:
    broken = 0
    for piece in text.pieces():
        for line in piece.split("\n"):
            try:
                record = json.loads(line.rstrip(", ")) if line.strip() else {}
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                broken += 1
            elif record:
                yield _flat(record)
    if broken:
        warnings.append(f"Left out {counted(broken, 'line')} cut short, or not holding a JSON object.")


def _table(kind: str, records: Callable[[], Iterable[Record]]) -> Table:
    first = list(islice(records(), SAMPLE_ROWS))
    keys = list(dict.fromkeys(key for record in first for key in record))
    check_width(len(keys))
    if not keys:
        raise no_samples("the file has no rows")

    def batches(columns: Collection[int]) -> Iterator[Batch]:
        stream = iter(records())
        while some := list(islice(stream, BATCH_ROWS)):
            yield {at: strings([record.get(keys[at], "") for record in some]) for at in columns}

    sample = [[record.get(key, "") for key in keys] for record in first]
    header = [key.encode(errors="replace").decode() for key in keys]
    return Table(kind=kind, header=header, sample=sample, batches=batches)
