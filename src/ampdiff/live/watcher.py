"""`python -m ampdiff.live.watcher CONFIG ROOT SESSION`: sends a session's alerts, for as long as it records."""

import os
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from ampdiff.system.processes import leave_parent

if TYPE_CHECKING:
    from ampdiff.store.sessions import Session

_PAUSE_S = 1.0
#: The watcher rests this many times as long as it works, unless it would then miss something.
_REST = 4


def _faults(session: "Session") -> dict[str, str]:
    from ampdiff.recorder.client import RecorderLink

    faults = {}
    for rail in session.manifest.rails:
        stream = session.streams.get(rail.name)
        if stream and stream.state == "interrupted":
            faults[rail.name] = f"{stream.reason}."
        elif (status := RecorderLink(str(rail.device), rail.name).status()) and status.error:
            faults[rail.name] = status.error["message"]
    return faults


def watch_session(config_path: str, session_id: str) -> None:
    from ampdiff.core.errors import InputError
    from ampdiff.core.grants import is_trusted, trust_for_this_run
    from ampdiff.live.alerts import send_alert
    from ampdiff.live.watching import Watch
    from ampdiff.project.checkout.provenance import board_state
    from ampdiff.project.project import Project

    project = Project(config_path)
    # The command and the budgets stay those that the session began with.
    settings = project.config.settings
    trust_for_this_run(filter(is_trusted, project.grants()))
    watch = Watch(settings)
    while session := project.store.get(session_id):
        began = time.monotonic()
        is_last = not session.is_recording()
        # A rail that has only just started has no samples yet.
        with suppress(InputError):
            for event, alert in watch.look(session, board_state(project).mode, _faults(session)):
                send_alert(project, settings.device, event, alert)
        if is_last:
            return
        busy_s = time.monotonic() - began
        time.sleep(min(max(_PAUSE_S, _REST * busy_s), watch.window_s / 2))


if __name__ == "__main__":
    leave_parent()
    # With the user's own configuration, the project is the working folder.
    os.chdir(sys.argv[2])
    watch_session(sys.argv[1], sys.argv[3])
