"""Keeps a reply small enough for a model, however much there is to say."""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ampdiff.core.result import Result, plain

MOST_BYTES = 2000
#: What the envelope, and a caller's own keys, add to a result.
_WRAPPING_BYTES = 80


EVERYTHING: Mapping[str, int] = defaultdict(lambda: sys.maxsize)


def fitted(
    render: Callable[[Mapping[str, int]], Result], wishes: Sequence[str], *, text_only: bool = False
) -> Result:
    """Renders with as many items of each list as fit. `wishes` names a list once for each item, by priority.

    With `text_only` the data will not be shown, and so takes no room.
    """
    counts: Counter[str] = Counter()
    best = render(counts)
    for name in wishes:
        longer = render(counts + Counter([name]))
        if _size(replace(longer, data={}) if text_only else longer) <= MOST_BYTES - _WRAPPING_BYTES:
            best = longer
            counts[name] += 1
    return best


def _size(result: Result) -> int:
    return len(json.dumps([result.summary, plain(result.data), result.warnings], ensure_ascii=False).encode())


def first_of(warnings: Sequence[str], count: int) -> list[str]:
    """The first few, and how many were left out."""
    distinct = list(dict.fromkeys(warnings))
    rest = len(distinct) - count
    left_out = f"{rest} more {'warning is' if rest == 1 else 'warnings are'} left out."
    return [*distinct[:count], left_out] if rest > 0 else distinct
