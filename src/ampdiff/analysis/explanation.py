"""What is known about one trace: its episodes, and the floor and activities of each kind of episode."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ampdiff.analysis import tuning
from ampdiff.analysis.activity import Activity, sampling_error
from ampdiff.analysis.digest import Finding
from ampdiff.analysis.estimate import Estimate
from ampdiff.analysis.sections import Window
from ampdiff.core.meter import MeterInfo, Quantity
from ampdiff.core.notes import Note

Role = Literal["off", "startup", "routine", "other"]


@dataclass(frozen=True, kw_only=True)
class Episode:
    """A stretch in which the device keeps one routine. Episodes tile the trace."""

    start_s: float
    end_s: float
    #: From 1, in the order in which they first come. Like episodes share one.
    kind: int
    role: Role
    #: As measured, with gaps left out.
    charge: float
    mean: float
    #: Where it rests. None with no power, and during start-up.
    floor: float | None = None


@dataclass(frozen=True)
class Startup:
    """The opening stretch, from power-on, that is unlike the rest."""

    end_s: float
    charge: float
    share: float
    #: The part of that charge that the routine's wakes added, by coming on time within it.
    routine_charge: float = 0.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Explanation:
    """Levels are in the unit of `quantity`, and charges in that times seconds. It does not hold the trace.

    Its mean, floor and activities are those of the routine.
    """

    info: MeterInfo
    quantity: Quantity
    duration_s: float
    #: The time that the routine fills, the number of its kind, and its share of all the charge.
    routine_s: float
    kind: int = 1
    share: float = 1.0
    #: The long-run average, over whole cycles. Its error is that within this run.
    mean: Estimate
    #: The level at which it rests. None for a steady load.
    floor: Estimate | None = None
    #: The level that a steady episode holds longest, if it steps.
    held: Estimate | None = None
    activities: Sequence[Activity] = ()
    episodes: Sequence[Episode] = ()
    startup: Startup | None = None
    #: The other kinds of episode in which it runs, each explained alone.
    others: Sequence["Explanation"] = ()
    #: The routine's course: the mean in equal batches of time.
    profile: Sequence[float] = ()
    windows: Sequence[Window] = ()
    digest: Sequence[Finding] = ()
    #: Why no verdict may rest on this trace.
    unfit: Note | None = None
    #: It reads next to nothing, all the time.
    flat: bool = False
    #: After start-up it read next to nothing for this long, as it does at no other time.
    blackout_s: float = 0.0
    #: It falls to a level that may be no power or a very deep sleep: in an `off` episode, or after its only wake.
    off_may_be_sleep: bool = False
    too_short: bool = False
    #: The routine may be only the tail of its start-up, so that its floor is no sleep current.
    is_unsettled: bool = False
    #: Why the sleep current may be another than the floor.
    floor_doubts: Sequence[Note] = ()
    #: The wakes were too many, and the activities are those of its first part.
    is_partly_listed: bool = False
    warnings: Sequence[Note] = ()
    #: Why it is too short. A comparison leaves this out, since its advice says how long to measure.
    shortfalls: Sequence[Note] = ()
    voltage_v: float | None = None
    #: The meter's finest step, or 0; and the same where noise does not let smaller changes through.
    resolution: float = 0.0
    blind_step: float = 0.0
    sample_s: float = 0.0

    @property
    def caveats(self) -> list[Note]:
        return [*self.shortfalls, *self.warnings]

    @property
    def rest(self) -> Estimate:
        """Give the floor, or the level of a steady load."""
        return self.floor or self.held or self.mean

    @property
    def sleeps(self) -> bool:
        """Say whether `rest` is a floor. A steady routine is one, where the device also does something else."""
        return self.floor is not None or len(self.episodes) > 1

    @property
    def sleep(self) -> Estimate | None:
        """Give the sleep current, if it shows one."""
        is_in_doubt = self.is_unsettled or self.off_may_be_sleep
        return self.rest if self.sleeps and not is_in_doubt else None

    @property
    def has_doubtful_outage(self) -> bool:
        """Say whether an `off` episode may be a sleep, which would then be the routine."""
        return self.off_may_be_sleep and len(self.episodes) > 1

    @property
    def has_long_run(self) -> bool:
        """Say whether `mean` may be given as the device's long-run average."""
        return not (self.too_short or self.unfit or self.off_may_be_sleep or self.is_a_prelude)

    @property
    def raised_ending(self) -> "Explanation | None":
        """Give the kind in which it ends, if it left its routine for a higher floor and never came back."""
        if not self.episodes or self.episodes[-1].role != "other":
            return None
        least = tuning.EPISODE_CONTRAST * abs(self.rest.value)
        last = (each for each in self.others if each.kind == self.episodes[-1].kind)
        return next((each for each in last if each.rest.value >= least), None)

    @property
    def has_repeated_wakes(self) -> bool:
        return any(each.is_repeated for each in self.activities)

    @property
    def is_a_prelude(self) -> bool:
        """Say whether the routine is only a sleep that it soon left for good, as when a radio stays on once used."""
        ending = self.raised_ending
        return ending is not None and ending.routine_s > self.routine_s and not self.has_repeated_wakes

    @property
    def has_several_floors(self) -> bool:
        """Say whether the floor steps so far that its mean is no level at which the device rests."""
        if not self.sleeps or not any(finding.kind == "level_shift" for finding in self.digest):
            return False
        between = self.mean.value - sum(activity.load.value for activity in self.activities)
        return abs(between - self.rest.value) > tuning.ONE_LEVEL * abs(self.rest.value)

    @property
    def sampling_error(self) -> float:
        """Give the part of the mean's error that is aliasing, which a longer run would keep."""
        return sampling_error(self.activities)

    @property
    def floor_share(self) -> float:
        """Give the share of all the charge that the routine takes outside its activities."""
        return max(self.share - sum(activity.share for activity in self.activities), 0.0)

    @property
    def every_activity(self) -> list[tuple[int, Activity]]:
        """List the activities of all episodes, the costliest first, each with its kind of episode."""
        pairs = [(each.kind, activity) for each in (self, *self.others) for activity in each.activities]
        return sorted(pairs, key=lambda pair: -pair[1].share)

    @property
    def named_activities(self) -> dict[str, Activity]:
        return {f"A{number}": activity for number, (_, activity) in enumerate(self.every_activity, 1)}


Runs = Sequence[Explanation]


def seconds_in(episodes: Iterable[Episode]) -> float:
    return sum(each.end_s - each.start_s for each in episodes)


def routine_of(episodes: Sequence[Episode], kinds: Mapping[int, Explanation]) -> Explanation:
    return next(kinds[episode.kind] for episode in episodes if episode.role == "routine")
