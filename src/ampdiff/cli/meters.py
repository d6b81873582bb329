"""The command that reads meters, and waits for a window to fill."""

import time

from ampdiff.cli.declared import Arguments, extends
from ampdiff.core.errors import InputError
from ampdiff.operations import meters

#: A recorder keeps this much of the past.
_LONGEST_WINDOW_S = 3600
_POLL_S = 0.2


@extends(meters.read_now)
def read(arguments: Arguments) -> None:
    from ampdiff.cli.output import finish, perform, progress, project, succeeded

    if (window_s := arguments["window"]) is None:
        finish(perform(meters.read_now, **arguments))
    if window_s > _LONGEST_WINDOW_S:
        hint = "For longer, use `ampdiff record --for`."
        raise InputError("A window lasts an hour at most.", hint=hint, code="bad_arguments")
    answer = succeeded(perform(meters.read_now, **arguments))
    if (missing_s := window_s - answer.data["duration_s"]) > 0.01:
        project().keep_recorders()
        deadline = time.monotonic() + missing_s + _POLL_S
        with progress("Watching") as update:
            while (left_s := deadline - time.monotonic()) > 0:
                update(1 - left_s / window_s)
                time.sleep(min(left_s, _POLL_S))
        answer = perform(meters.read_now, **arguments)
    finish(answer)
