"""Follows a condition on the meters' rolling views. It only reads, and so costs a recorder no sample."""

from collections.abc import Mapping, Sequence

from ampdiff.analysis.seeking import Seeker
from ampdiff.core.conditions import Condition, DigitalState, Level, LogLine
from ampdiff.core.errors import InputError
from ampdiff.core.meter import MeterInfo
from ampdiff.core.rails import top_rails
from ampdiff.core.trace import Trace
from ampdiff.drivers.meters import Meter


def watched_meters(
    condition: Condition, meters: Sequence[Meter], infos: Mapping[str, MeterInfo]
) -> list[str]:
    """Name the meters that can show it: all for a log line, and else the first of those that no other feeds."""
    if isinstance(condition, LogLine):
        return [meter.name for meter in meters]
    fed_by = {meter.name: meter.settings.fed_by for meter in meters}
    top = top_rails(fed_by, fed_by)
    for meter in sorted(meters, key=lambda meter: meter.name not in top):
        if meter.name in infos and _can_show(condition, meter, infos[meter.name]):
            return [meter.name]
    if isinstance(condition, DigitalState):
        hint = 'Use D0 to D7 of a meter that has them, or name one, as in digital = { D1 = "tx" }.'
        raise InputError(f"No meter here has a digital line {condition.line!r}.", hint=hint)
    raise InputError("No meter here measures what that condition names.", hint="Choose another condition.")


def _can_show(condition: Condition, meter: Meter, info: MeterInfo) -> bool:
    if isinstance(condition, DigitalState):
        names = [f"D{line}" for line in range(info.digital_lines)]
        names += [name for line, name in meter.settings.digital.items() if line in names]
        return condition.line.casefold() in map(str.casefold, names)
    if isinstance(condition, Level) and condition.quantity == "power_w":
        has_voltage = "voltage_v" in info.quantities or meter.settings.voltage_v is not None
        return "power_w" in info.quantities or has_voltage
    return not isinstance(condition, Level) or condition.quantity in info.quantities


class Lookout:
    """Looks for a condition on several meters, each from a time on its own clock."""

    def __init__(self, condition: Condition, starts_s: Mapping[str, float]) -> None:
        self._starts_s = starts_s
        self._seekers = {name: Seeker(condition, start_s) for name, start_s in starts_s.items()}

    @property
    def longest_s(self) -> float:
        """Give the longest time for which a level has held."""
        return max(seeker.longest_s for seeker in self._seekers.values())

    def look(self, traces: Mapping[str, Trace]) -> float | None:
        """Give the time from the start to where it was met, or None."""
        found = {name: seeker.look(traces[name]) for name, seeker in self._seekers.items() if name in traces}
        return min(
            (met_s - self._starts_s[name] for name, met_s in found.items() if met_s is not None), default=None
        )
