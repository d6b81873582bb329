"""Lets `doctor` overhear what the links to meters carry. With no listener, a link's report costs nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from ampdiff.system.clock import precise_time

LinkKind = Literal["serial", "usb", "scpi", "http", "mqtt"]
Speaker = Literal["host", "meter"]


@dataclass(frozen=True)
class Message:
    """One write or read. Logins and HTTP headers are never part of one."""

    #: From the opening of the link.
    time_s: float
    speaker: Speaker
    data: bytes
    #: An HTTP request's path after `url`, or an MQTT topic.
    address: str | None = None
    status: int | None = None
    retained: bool = False


@dataclass
class Connection:
    kind: LinkKind
    opened_at: float = field(default_factory=precise_time)
    messages: list[Message] = field(default_factory=list)

    def said_by(self, speaker: Speaker) -> list[Message]:
        return [message for message in self.messages if message.speaker == speaker]


# Not a context variable, since links do their slow work on other threads.
_listeners: list[list[Connection]] = []


@contextmanager
def listening() -> Iterator[list[Connection]]:
    """Yield the connections that open from now on, as they grow. The process must drive only one meter."""
    _listeners.append([])
    try:
        yield _listeners[-1]
    finally:
        _listeners.pop()


def opened(kind: LinkKind) -> None:
    for connections in _listeners:
        connections.append(Connection(kind))


def carried(
    speaker: Speaker,
    data: bytes,
    *,
    address: str | None = None,
    status: int | None = None,
    retained: bool = False,
) -> None:
    for connections in _listeners:
        if connections and (data or address is not None or status is not None):
            time_s = precise_time() - connections[-1].opened_at
            connections[-1].messages.append(Message(time_s, speaker, data, address, status, retained))
