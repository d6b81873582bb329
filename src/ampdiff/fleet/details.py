"""A rail's provenance and explanation as JSON, and a session rebuilt from them, good for a comparison."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any, cast

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from ampdiff.analysis.detect import WAKE
from ampdiff.analysis.explain import Explanation
from ampdiff.core.blocks import Block, Gap, Marker
from ampdiff.core.meter import MeterInfo, Quantity
from ampdiff.core.stats import Stats
from ampdiff.findings.explanations import ExplainedTrace
from ampdiff.store.sessions import Manifest, Session
from ampdiff.store.stream import State, Stream

#: Raised when an older ampdiff would misread the JSON. A new field with a default needs no new format.
FORMAT = 1

_MOMENTS = ("samples", "covered_s", "mean", "m2", "min", "max")
_MOST_CHANGES = 20
_NO_WAKES = np.empty(0, WAKE)


def pack(manifest: Manifest, meter: str, stream: Stream, explanations: Mapping[Quantity, Explanation]) -> str:
    """Each rail carries the manifest with only its own entry, so that a row does not grow with their number."""
    kept = [rail for rail in manifest.rails if rail.name == meter]
    measured = {
        quantity: stream.stats(quantity) for quantity in cast(list[Quantity], [*explanations, "voltage_v"])
    }
    changes = [marker for marker in stream.markers() if marker.kind in ("flash", "mode")]
    details = {
        "manifest": asdict(replace(manifest, rails=kept)),
        "info": asdict(stream.info),
        "duration_s": stream.duration_s,
        "state": stream.state,
        "stats": {
            q: {name: getattr(stats, name) for name in _MOMENTS} for q, stats in measured.items() if stats
        },
        "markers": [asdict(marker) for marker in changes[-_MOST_CHANGES:]],
        "explanations": {quantity: _figures(each) for quantity, each in explanations.items()},
    }
    return json.dumps(details, separators=(",", ":"), default=lambda number: number.item())


def _figures(explanation: Explanation) -> dict[str, Any]:
    """All but the list of single wakes and the digest, which grow with time and which no comparison reads."""
    activities = [replace(activity, wakes=_NO_WAKES) for activity in explanation.activities]
    figures = asdict(replace(explanation, activities=activities, digest=()))
    del figures["info"], figures["digest"]
    for activity in figures["activities"]:
        del activity["wakes"]
    return figures


@cache
def _reader(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(list[kind], config=ConfigDict(arbitrary_types_allowed=True))


def _checked(kind: Any, stored: Any) -> Any:
    """Any bench can write to the fleet, so types are checked. Unknown fields are dropped."""
    return _reader(kind).validate_python([stored])[0]


class _ShippedTrace(ExplainedTrace):
    def __init__(self, details: dict[str, Any]) -> None:
        super().__init__(_checked(MeterInfo, details["info"]), 0.0, float(details["duration_s"]))
        self.state: State = _checked(State, details["state"])
        self._changes: list[Marker] = _checked(list[Marker], details["markers"])
        self._moments: dict[Quantity, Stats] = _checked(dict[Quantity, Stats], details["stats"])
        for figures in details["explanations"].values():
            figures["info"] = self.info
            figures["activities"] = [activity | {"wakes": _NO_WAKES} for activity in figures["activities"]]
        self.explanations = _checked(dict[Quantity, Explanation], details["explanations"])

    @property
    def has_samples(self) -> bool:
        return False

    def blocks(self) -> Iterator[Block]:
        return iter(())

    def _compute_stats(self) -> dict[Quantity, Stats]:
        return self._moments

    def _gaps(self) -> Iterable[Gap]:
        return ()

    def _markers(self) -> Iterable[Marker]:
        return self._changes


class FleetSession(Session):
    """Another bench's finished session. It can be compared as a whole, and has neither samples nor a folder."""

    def __init__(self, session_id: str, rails: Sequence[str]) -> None:
        """`rails` holds what `pack` gave for each. Raises `ValueError` if one cannot be read."""
        self.id, self.folder = session_id, Path("fleet") / session_id
        try:
            unpacked = [json.loads(text) for text in rails]
            manifests: list[Manifest] = [_checked(Manifest, details["manifest"]) for details in unpacked]
            self.traces = {
                manifest.rails[0].name: _ShippedTrace(details)
                for manifest, details in zip(manifests, unpacked, strict=True)
            }
            self.manifest = replace(manifests[0], rails=[manifest.rails[0] for manifest in manifests])
        except (LookupError, TypeError, AttributeError, RecursionError) as error:
            raise ValueError(f"{type(error).__name__}: {error}") from error
        self.streams = cast(dict[str, Stream], self.traces)
