"""`python -m ampdiff.live.lookout FOLDER ORDERS`: starts and stops a session on its conditions, with no client."""

import json
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ampdiff.core.blocks import TRIGGER_LABEL
from ampdiff.core.conditions import parse_condition
from ampdiff.core.errors import InputError, UnavailableError
from ampdiff.core.trace import Trace
from ampdiff.live.conditions import Lookout
from ampdiff.recorder.client import RecorderLink
from ampdiff.store.sessions import Session
from ampdiff.store.stream import Stream
from ampdiff.system.clock import precise_time
from ampdiff.system.processes import leave_parent

_PAUSE_S = 0.1
#: It rests this many times as long as it works, but never so long that the recorder forgets the trigger's moment.
_REST = 2
_LONGEST_REST_S = 2.0


@dataclass(frozen=True)
class Orders:
    start_when: str | None
    stop_when: str | None
    pre_s: float
    duration_s: float | None
    #: The meters that are watched for each condition.
    start_meters: list[str]
    stop_meters: list[str]
    #: When each rail began to wait, on its recorder's clock.
    origins_s: dict[str, float]


def follow(folder: Path, orders: Orders) -> None:
    links = {rail.name: RecorderLink(str(rail.device), rail.name) for rail in Session(folder).manifest.rails}
    began_s = 0.0
    if orders.start_when:
        lookout = Lookout(
            parse_condition(orders.start_when), {n: orders.origins_s[n] for n in orders.start_meters}
        )
        waited_s = _wait(folder, lookout, lambda session: _views(session, links))
        if waited_s is None:
            return
        began_s = min(orders.pre_s, waited_s)
        _begin(folder, orders, links, waited_s - began_s, began_s)
    if orders.stop_when:
        # What started it must not stop it too.
        lookout = Lookout(
            parse_condition(orders.stop_when), dict.fromkeys(orders.stop_meters, began_s + 1e-6)
        )
        if (lasted_s := _wait(folder, lookout, lambda session: session.streams)) is not None:
            mark = {"label": f"{TRIGGER_LABEL}: {orders.stop_when}", "at_s": began_s + lasted_s}
            _tell(links, "stop", session=folder.name, monotonic=precise_time(), **mark)


def _views(session: Session, links: Mapping[str, RecorderLink]) -> dict[str, Trace]:
    views: dict[str, Trace] = {}
    for rail in session.manifest.rails:
        views[rail.name] = Stream(links[rail.name].control.view_folder)
        views[rail.name].line_names = rail.digital
    return views


def _wait(folder: Path, lookout: Lookout, traces: Callable[[Session], Mapping[str, Trace]]) -> float | None:
    """Give None if the session ends first."""
    while folder.exists() and (session := Session(folder)).is_recording():
        began = time.monotonic()
        # A recorder that is reconnecting may have nothing to read just now.
        with suppress(InputError):
            if (met_s := lookout.look(traces(session))) is not None:
                return met_s
        time.sleep(min(max(_PAUSE_S, _REST * (time.monotonic() - began)), _LONGEST_REST_S))
    return None


def _begin(
    folder: Path, orders: Orders, links: Mapping[str, RecorderLink], after_s: float, pre_s: float
) -> None:
    planned_s = None if orders.duration_s is None else pre_s + orders.duration_s
    mark = {"label": f"{TRIGGER_LABEL}: {orders.start_when}", "at_s": pre_s}
    _tell(links, "begin", session=folder.name, after_s=after_s, duration_s=planned_s, **mark)
    manifest = Session(folder).manifest
    started_at = (manifest.started_at or 0.0) + after_s
    replace(manifest, started_at=started_at, planned_s=planned_s, waits_for=None).save(folder)


def _tell(links: Mapping[str, RecorderLink], command: str, **arguments: object) -> None:
    replies = [link.send(command, 10.0, **arguments) for link in links.values() if link.is_running()]
    for reply in replies:
        with suppress(UnavailableError):
            reply()


if __name__ == "__main__":
    leave_parent()
    follow(Path(sys.argv[1]), Orders(**json.loads(sys.argv[2])))
