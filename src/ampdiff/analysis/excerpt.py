"""Some stretches of a trace as one trace, so that like episodes are explained together."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from ampdiff.core.blocks import Block, Gap, Marker
from ampdiff.core.meter import QUANTITIES, Quantity
from ampdiff.core.outline import Outline
from ampdiff.core.stats import Stats, merge_stats
from ampdiff.core.trace import Trace

#: The reason of a gap that is only another kind of episode.
ELSEWHERE = "another episode"


class Excerpt(Trace):
    """The time between the stretches is a gap."""

    def __init__(self, source: Trace, spans_s: Sequence[tuple[float, float]]) -> None:
        super().__init__(source.info, spans_s[0][0], spans_s[-1][1])
        self.line_names = source.line_names
        self._source = source
        self._spans_s = spans_s

    @property
    def is_last(self) -> bool:
        """Say whether it ends where its source does."""
        return self.end_s >= self._source.end_s

    def _views(self) -> Iterator[Trace]:
        for start_s, end_s in self._spans_s:
            if start_s < self.end_s and end_s > self.start_s:
                yield self._source.window(max(start_s, self.start_s), min(end_s, self.end_s))

    @property
    def has_samples(self) -> bool:
        return self._source.has_samples

    def blocks(self) -> Iterator[Block]:
        for view in self._views():
            yield from view.blocks()

    def outline(self, quantity: Quantity) -> Iterator[Outline]:
        for view in self._views():
            yield from view.outline(quantity)

    def _compute_stats(self) -> dict[Quantity, Stats]:
        views = list(self._views())
        return {quantity: merge_stats(view.stats(quantity) for view in views) for quantity in QUANTITIES}

    def _gaps(self) -> Iterable[Gap]:
        between = [Gap(first[1], second[0], ELSEWHERE) for first, second in itertools.pairwise(self._spans_s)]
        own = [gap for view in self._views() for gap in view.gaps()]
        return sorted([*between, *own], key=lambda gap: gap.start_s)

    def _markers(self) -> Iterable[Marker]:
        return self._source.markers()
