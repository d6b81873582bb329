"""Checks a session's triggers, and hands them to a process of their own."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from ampdiff.core.conditions import parse_condition
from ampdiff.core.errors import InputError
from ampdiff.core.meter import MeterInfo
from ampdiff.live.conditions import watched_meters
from ampdiff.live.lookout import Orders
from ampdiff.recorder.client import MeterLink
from ampdiff.recorder.control import Status
from ampdiff.store.sessions import Session
from ampdiff.system.processes import spawn_detached

#: What comes before a trigger is held in the recorder's memory: 60 s are about 50 MB at 100 kS/s.
LONGEST_PRE_S = 60.0
_USUAL_PRE_S = 1.0


@dataclass(frozen=True)
class Triggers:
    start_when: str | None
    stop_when: str | None
    pre_s: float | None

    def __post_init__(self) -> None:
        for condition in (self.start_when, self.stop_when):
            if condition is not None:
                parse_condition(condition)
        if self.pre_s is not None and not (self.start_when and 0 <= self.pre_s <= LONGEST_PRE_S):
            hint = f"Give a condition to start on, and up to {LONGEST_PRE_S:g} s to keep from before it."
            raise InputError("That is no time before a trigger.", hint=hint, code="bad_arguments")

    def orders(
        self, links: Sequence[MeterLink], statuses: Mapping[str, Status], duration_s: float | None
    ) -> Orders:
        infos = {name: MeterInfo._from_json(status.info) for name, status in statuses.items()}

        def meters(condition: str | None) -> list[str]:
            every = [link.meter for link in links]
            return watched_meters(parse_condition(condition), every, infos) if condition else []

        return Orders(
            start_when=self.start_when,
            stop_when=self.stop_when,
            pre_s=_USUAL_PRE_S if self.pre_s is None else self.pre_s,
            duration_s=duration_s,
            start_meters=meters(self.start_when),
            stop_meters=meters(self.stop_when),
            origins_s={},
        )


def triggers_of(start_when: str | None, stop_when: str | None, pre_s: float | None) -> Triggers | None:
    return (
        None
        if (start_when, stop_when, pre_s) == (None, None, None)
        else Triggers(start_when, stop_when, pre_s)
    )


def send_orders(session: Session, orders: Orders, log: Path) -> None:
    spawn_detached("ampdiff.live.lookout", [str(session.folder), json.dumps(asdict(orders))], log)
