"""A rail's provenance and explanation as JSON, and a session rebuilt from them, good for a comparison."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any, cast

import numpy as np
from pydantic import TypeAdapter

from ampdiff.analysis.activity import Activity
from ampdiff.analysis.estimate import Estimate, quantile
from ampdiff.analysis.explanation import Episode, Explanation, Startup
from ampdiff.analysis.sampling import Sampling
from ampdiff.analysis.sections import Window
from ampdiff.analysis.wakes import WAKE
from ampdiff.core.blocks import Block, Gap, Marker
from ampdiff.core.meter import MeterInfo, Quantity
from ampdiff.core.notes import note, verbatim
from ampdiff.core.stats import Stats
from ampdiff.findings.explanations import ExplainedTrace
from ampdiff.fleet.stored import (
    StoredActivity,
    StoredEpisode,
    StoredEstimate,
    StoredExplanation,
    StoredMarker,
    StoredMoments,
    StoredRail,
    StoredSampling,
    StoredStartup,
    StoredWindow,
)
from ampdiff.store.sessions import Manifest, Session
from ampdiff.store.stream import State, Stream
from ampdiff.text.notes import say

_MOST_CHANGES = 20
_NO_WAKES = np.empty(0, WAKE)


def pack(manifest: Manifest, meter: str, stream: Stream, explanations: Mapping[Quantity, Explanation]) -> str:
    """Each rail carries the manifest with only its own entry, so that a row does not grow with their number."""
    kept = [rail for rail in manifest.rails if rail.name == meter]
    quantities: list[Quantity] = [*explanations, "voltage_v"]
    changes = [
        StoredMarker(time_s=marker.time_s, label=marker.label, kind=marker.kind)
        for marker in stream.markers()
        if marker.kind in ("flash", "mode")
    ]
    stored = StoredRail(
        manifest=asdict(replace(manifest, rails=kept)),
        info=asdict(stream.info),
        duration_s=stream.duration_s,
        state=stream.state,
        stats={
            quantity: _stored_moments(stats) for quantity in quantities if (stats := stream.stats(quantity))
        },
        markers=changes[-_MOST_CHANGES:],
        explanations={quantity: _stored_explanation(each) for quantity, each in explanations.items()},
    )
    return json.dumps(stored.model_dump(), separators=(",", ":"))


def _stored_moments(stats: Stats) -> StoredMoments:
    return StoredMoments(
        samples=stats.samples,
        covered_s=stats.covered_s,
        mean=stats.mean,
        m2=stats.m2,
        min=stats.min,
        max=stats.max,
    )


def _stats(stored: StoredMoments) -> Stats:
    return Stats(
        samples=stored.samples,
        covered_s=stored.covered_s,
        mean=stored.mean,
        m2=stored.m2,
        min=stored.min,
        max=stored.max,
    )


def _stored_estimate(estimate: Estimate) -> StoredEstimate:
    return StoredEstimate(
        value=estimate.value,
        error=estimate.margin() / quantile(0.95),
        noise=estimate.noise,
        freedom=estimate.freedom if math.isfinite(estimate.freedom) else None,
        wander=estimate.wander,
        aliasing=estimate.aliasing,
    )


def _estimate(stored: StoredEstimate) -> Estimate:
    if stored.noise is None:
        return Estimate(stored.value, stored.error)
    return Estimate(stored.value, stored.noise, stored.freedom or math.inf, stored.wander, stored.aliasing)


def _stored_activity(activity: Activity) -> StoredActivity:
    sampling = activity.sampling
    return StoredActivity(
        count=activity.count,
        period_s=activity.period_s,
        regular=activity.regular,
        jitter=activity.jitter,
        stopped=activity.stopped,
        duration_s=activity.duration_s,
        charge=activity.charge,
        peak=activity.peak,
        share=activity.share,
        rate=_stored_estimate(activity.rate),
        excess=_stored_estimate(activity.excess),
        bare_excess=activity.excess.value,
        first_s=activity.first_s,
        cut=activity.cut,
        sampling=StoredSampling(samples=sampling.samples, bias=sampling.bias, missed=sampling.missed)
        if sampling
        else None,
    )


def _activity(stored: StoredActivity) -> Activity:
    sampling = stored.sampling
    return Activity(
        count=stored.count,
        period_s=stored.period_s,
        regular=stored.regular,
        jitter=stored.jitter,
        stopped=stored.stopped,
        duration_s=stored.duration_s,
        charge=stored.charge,
        peak=stored.peak,
        share=stored.share,
        rate=_estimate(stored.rate),
        excess=_estimate(stored.excess),
        first_s=stored.first_s,
        cut=stored.cut,
        sampling=Sampling(sampling.samples, sampling.bias, sampling.missed) if sampling else None,
        wakes=_NO_WAKES,
    )


def _stored_window(window: Window) -> StoredWindow:
    return StoredWindow(
        label=window.label,
        start_s=window.start_s,
        duration_s=window.duration_s,
        coverage=window.coverage,
        charge_c=window.charge_c,
        energy_j=window.energy_j,
        operations=window.operations,
    )


def _window(stored: StoredWindow) -> Window:
    return Window(
        stored.label,
        stored.start_s,
        stored.duration_s,
        stored.coverage,
        stored.charge_c,
        stored.energy_j,
        stored.operations,
    )


def _stored_episode(episode: Episode) -> StoredEpisode:
    return StoredEpisode(
        start_s=episode.start_s,
        end_s=episode.end_s,
        kind=episode.kind,
        role=episode.role,
        charge=episode.charge,
        mean=episode.mean,
        floor=episode.floor,
    )


def _episode(stored: StoredEpisode) -> Episode:
    return Episode(
        start_s=stored.start_s,
        end_s=stored.end_s,
        kind=stored.kind,
        role=stored.role,
        charge=stored.charge,
        mean=stored.mean,
        floor=stored.floor,
    )


def _stored_startup(startup: Startup) -> StoredStartup:
    return StoredStartup(
        end_s=startup.end_s, charge=startup.charge, share=startup.share, routine_charge=startup.routine_charge
    )


def _startup(stored: StoredStartup) -> Startup:
    return Startup(stored.end_s, stored.charge, stored.share, stored.routine_charge)


def _stored_explanation(found: Explanation) -> StoredExplanation:
    return StoredExplanation(
        quantity=found.quantity,
        duration_s=found.duration_s,
        mean=_stored_estimate(found.mean),
        floor=_stored_estimate(found.floor) if found.floor else None,
        activities=[_stored_activity(activity) for activity in found.activities],
        startup=_stored_startup(found.startup) if found.startup else None,
        profile=list(found.profile),
        windows=[_stored_window(window) for window in found.windows],
        unfit=say(found.unfit) if found.unfit else None,
        flat=found.flat,
        blackout_s=found.blackout_s,
        too_short=found.too_short,
        warnings=[say(caveat) for caveat in found.caveats],
        voltage_v=found.voltage_v,
        resolution=found.resolution,
        blind_step=found.blind_step,
        sample_s=found.sample_s,
        routine_s=found.routine_s,
        kind=found.kind,
        share=found.share,
        episodes=[_stored_episode(episode) for episode in found.episodes],
        others=[_stored_explanation(other) for other in found.others],
        held=_stored_estimate(found.held) if found.held else None,
        is_unsettled=found.is_unsettled,
        off_may_be_sleep=found.off_may_be_sleep,
    )


def _explanation(stored: StoredExplanation, info: MeterInfo) -> Explanation:
    startup = stored.startup
    caveats = verbatim(stored.warnings)
    shortfall_count = 1 if stored.too_short else 0
    # An older row holds one routine, after any start-up.
    routine_s = stored.routine_s or stored.duration_s - (startup.end_s if startup else 0.0)
    share = 1 - (startup.share if startup else 0.0) if stored.share is None else stored.share
    mean = stored.mean.value
    charge = mean * routine_s + (startup.charge if startup else 0.0)
    only_episode = Episode(
        start_s=0.0, end_s=stored.duration_s, kind=1, role="routine", charge=charge, mean=mean
    )
    return Explanation(
        info=info,
        quantity=stored.quantity,
        duration_s=stored.duration_s,
        mean=_estimate(stored.mean),
        floor=_estimate(stored.floor) if stored.floor else None,
        activities=[_activity(activity) for activity in stored.activities],
        startup=_startup(startup) if startup else None,
        profile=stored.profile,
        windows=[_window(window) for window in stored.windows],
        unfit=note("text", text=stored.unfit) if stored.unfit else None,
        flat=stored.flat,
        blackout_s=stored.blackout_s,
        too_short=stored.too_short,
        shortfalls=caveats[:shortfall_count],
        warnings=caveats[shortfall_count:],
        voltage_v=stored.voltage_v,
        resolution=stored.resolution,
        blind_step=stored.blind_step,
        sample_s=stored.sample_s,
        routine_s=routine_s,
        kind=stored.kind,
        share=share,
        episodes=[_episode(episode) for episode in stored.episodes] or [only_episode],
        others=[_explanation(other, info) for other in stored.others],
        held=_estimate(stored.held) if stored.held else None,
        is_unsettled=stored.is_unsettled,
        off_may_be_sleep=stored.off_may_be_sleep,
    )


@cache
def _reader(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


class _ShippedTrace(ExplainedTrace):
    def __init__(self, stored: StoredRail) -> None:
        super().__init__(_reader(MeterInfo).validate_python(stored.info), 0.0, stored.duration_s)
        self.state: State = stored.state
        self.explanations = {
            quantity: _explanation(each, self.info) for quantity, each in stored.explanations.items()
        }
        self._changes = [Marker(marker.time_s, marker.label, marker.kind) for marker in stored.markers]
        self._moments = {quantity: _stats(moments) for quantity, moments in stored.stats.items()}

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
        self.id = session_id
        self.folder = Path("fleet") / session_id
        try:
            unpacked = [StoredRail.model_validate(json.loads(text)) for text in rails]
            manifests: list[Manifest] = [
                _reader(Manifest).validate_python(stored.manifest) for stored in unpacked
            ]
            self.traces = {
                manifest.rails[0].name: _ShippedTrace(stored)
                for manifest, stored in zip(manifests, unpacked, strict=True)
            }
            self.manifest = replace(manifests[0], rails=[manifest.rails[0] for manifest in manifests])
        except (LookupError, TypeError, AttributeError, RecursionError) as error:
            raise ValueError(f"{type(error).__name__}: {error}") from error
        self.streams = cast(dict[str, Stream], self.traces)
