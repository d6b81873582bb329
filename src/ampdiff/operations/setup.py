"""The operation that checks a bench."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from ampdiff.operations.common import AnyMeter
from ampdiff.operations.declare import Effect, operation
from ampdiff.operations.parameters import Flag
from ampdiff.project.context import Context

if TYPE_CHECKING:
    from ampdiff.answers.setup import Checkup


@operation(Effect.READ, command="doctor")
def doctor(
    context: Context,
    meter: AnyMeter = None,
    *,
    load: Annotated[
        str | None, "Compare with a resistor in the target's place, such as 1k", Flag(metavar="OHMS")
    ] = None,
    watch_s: Annotated[
        float | None, "How long to watch. Default: 3 to 15 s", Flag(("--for",), unit="s")
    ] = None,
    save: Annotated[
        Path | None,
        "Save a short dialogue with the meter, with no secret, to this .json file",
        Flag(metavar="FILE"),
    ] = None,
) -> "Checkup":
    """Check each meter and command, and say how to mend it."""
    from ampdiff.live.doctor import check_meters
    from ampdiff.live.known_load import parse_resistance

    load_ohms = None if load is None else parse_resistance(load)
    dialogue_path = save and save.expanduser().absolute()
    with context.caller.progress("Watching"):
        return check_meters(
            context.project, meter, load_ohms=load_ohms, watch_s=watch_s, dialogue_path=dialogue_path
        )
