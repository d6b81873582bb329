"""What every answer about a meter must admit."""

from collections.abc import Iterable, Mapping

from ampdiff.answers.base import Label
from ampdiff.core.notes import Note, note
from ampdiff.core.trace import Trace

_NOTICES = {"off": "output_off", "unknown": "output_unknown"}


def output_notices(outputs: Mapping[str, str | None]) -> tuple[Note, ...]:
    """Name each meter whose output may leave the target unpowered."""
    return tuple(note(_NOTICES[output], meter=name) for name, output in outputs.items() if output in _NOTICES)


def simulated_label(is_simulated: bool) -> tuple[Label, ...]:
    return ("simulated",) if is_simulated else ()


def labels_of(traces: Iterable[Trace]) -> tuple[Label, ...]:
    listed = list(traces)
    labels = simulated_label(any(trace.info.simulated for trace in listed))
    return (*labels, "assumed") if any(trace.voltage_assumed for trace in listed) else labels
