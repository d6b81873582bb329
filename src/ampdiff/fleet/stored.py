"""Format 1 of the `details` column. These names are stored, so they change only with the format.

They are apart from the analysis's own types, which may change freely. Any bench can write to the fleet, so
values are checked. A field that a newer version added is ignored, and one that we add needs a default.
"""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

#: Raised when an older ampdiff would misread the JSON.
FORMAT = 1

StoredQuantity = Literal["current_a", "voltage_v", "power_w"]


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class StoredEstimate(_Stored):
    value: float
    #: The 95% margin over 1.96. Older rows have no components, and all of it then counts as noise.
    error: float
    noise: float | None = None
    freedom: float | None = None
    wander: float = 0.0
    aliasing: float = 0.0


class StoredSampling(_Stored):
    samples: float
    bias: float
    missed: float


class StoredActivity(_Stored):
    count: int
    period_s: float | None
    regular: bool
    jitter: float
    stopped: bool
    duration_s: float
    charge: float
    peak: float
    share: float
    rate: StoredEstimate
    excess: StoredEstimate
    #: No longer read, but older benches need it.
    bare_excess: float
    first_s: float = 0.0
    cut: bool = False
    sampling: StoredSampling | None


class StoredStartup(_Stored):
    end_s: float
    charge: float
    share: float
    routine_charge: float = 0.0


class StoredEpisode(_Stored):
    start_s: float
    end_s: float
    kind: int
    role: Literal["off", "startup", "routine", "other"]
    charge: float
    mean: float
    floor: float | None


class StoredWindow(_Stored):
    label: str
    start_s: float
    duration_s: float
    coverage: float
    charge_c: float | None
    energy_j: float | None
    operations: int | None


class StoredExplanation(_Stored):
    """It lacks the single wakes and the digest, which grow with time."""

    quantity: StoredQuantity
    duration_s: float
    mean: StoredEstimate
    floor: StoredEstimate | None
    activities: list[StoredActivity]
    startup: StoredStartup | None
    profile: list[float]
    windows: list[StoredWindow]
    unfit: str | None
    flat: bool
    blackout_s: float
    too_short: bool
    #: If it is too short, the first says why.
    warnings: list[str]
    voltage_v: float | None
    resolution: float
    blind_step: float
    sample_s: float
    #: Rows from before episodes were found lack these.
    routine_s: float | None = None
    kind: int = 1
    share: float | None = None
    episodes: list[StoredEpisode] = []
    others: list["StoredExplanation"] = []
    held: StoredEstimate | None = None
    is_unsettled: bool = False
    off_may_be_sleep: bool = False


class StoredMoments(_Stored):
    samples: int
    covered_s: float
    mean: float
    m2: float
    min: float
    max: float


class StoredMarker(_Stored):
    time_s: float
    label: str
    kind: Literal["flash", "mode"]


class StoredRail(_Stored):
    #: As a session's own format stores them. The manifest lists this rail alone.
    manifest: dict[str, Any]
    info: dict[str, Any]
    duration_s: float
    state: Literal["recording", "complete", "interrupted"]
    stats: dict[StoredQuantity, StoredMoments]
    markers: list[StoredMarker]
    explanations: dict[StoredQuantity, StoredExplanation]
