"""Meters that answer an HTTP request with JSON."""

import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ampdiff.drivers.base import Driver, Output, Reading
from ampdiff.drivers.network.fields import ABSENT, MEASURES, MismatchError, lookup, reading, state
from ampdiff.drivers.network.pinning import PinnableSettings
from ampdiff.drivers.network.relay import CONFIRM_S, switch_command, unconfirmed

if TYPE_CHECKING:
    from ampdiff.drivers.network.http_link import HttpLink

_TIMEOUT_S = 1.8
_CONFIRM_POLL_S = 0.2
_SLOW_S = 0.5
_OLD = timedelta(minutes=1)


class _Poll:
    """The replies of one poll. Each request is made once, and all of them share a deadline."""

    def __init__(self, link: "HttpLink", body: str | None, timeout_s: float) -> None:
        self._link, self._body, self._left_s = link, body, timeout_s
        self._replies: dict[str, Any] = {}
        self.failures: dict[str, MismatchError] = {}

    def __call__(self, at: str) -> Any:
        if at not in self._replies:
            self._link.wait_for_turn()
            started = time.monotonic()
            try:
                self._replies[at] = self._link.request(at, self._body, self._left_s)
            except MismatchError as error:
                self._replies[at], self.failures[at] = ABSENT, error
            self._left_s -= time.monotonic() - started
        return self._replies[at]


class HttpDriver(Driver):
    Settings = PinnableSettings
    settings: PinnableSettings

    def __init__(self, settings: PinnableSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        self.poll_interval_s = max(settings.interval_s, settings.request_gap_s)
        self._maps = settings.field_maps()
        self._fitting = 0
        self._online = [settings.filled(source) for source in settings.online]
        self._body = settings.body and settings.fill(settings.body)
        self._link: HttpLink | None = None
        self._unread: tuple[Reading, float] | None = None
        self._seen: dict[str, Any] = {}
        self.info = settings.info(None, 1 / self.poll_interval_s)
        self.control = "switch" if any(fields.switch_on for fields in self._maps) else None

    @property
    def identity(self) -> str:
        return self.settings.identity(self._body)

    def open(self) -> None:
        """Finds the field map that fits the device."""
        from ampdiff.drivers.network.http_link import HttpLink

        self._link = self._link or HttpLink(self.settings, self.folder)
        asked = time.monotonic()
        poll, mismatches = _Poll(self._link, self._body, _TIMEOUT_S), []
        for number in dict.fromkeys([self._fitting, *range(len(self._maps))]):
            try:
                values = self._values(poll, number)
            except MismatchError as mismatch:
                mismatches.append(mismatch)
                continue
            self._fitting, self.control, self._seen = number, None, {}
            first = self._reading(poll, values)
            now = time.monotonic()
            self._unread = (first, now + max(self.settings.request_gap_s, _SLOW_S * (now - asked > _SLOW_S)))
            return
        # A reply that lacks a field says more than a request that was meant for another model.
        raise min(mismatches, key=lambda mismatch: mismatch in poll.failures.values())

    def read(self, timeout_s: float) -> Reading:
        assert self._link is not None
        # Where requests are rationed or slow, the reply that `open` got is the first reading.
        unread, self._unread = self._unread, None
        if unread and time.monotonic() < unread[1]:
            return unread[0]
        poll = _Poll(self._link, self._body, timeout_s)
        return self._reading(poll, self._values(poll, self._fitting))

    def close(self) -> None:
        if self._link is not None:
            self._link.close()

    def set_output(self, wanted: Output) -> None:
        assert self._link is not None
        fields = self._maps[self._fitting]
        command = switch_command(fields, wanted)
        self._link.wait_for_turn()
        self.output = Output()
        self._link.request(command.at, command.body, _TIMEOUT_S)
        if not fields.output:
            self.output = Output(on=wanted.on)
            return
        deadline = time.monotonic() + CONFIRM_S
        while True:
            # Some devices stop metering while off, so the state is read alone.
            poll = _Poll(self._link, self._body, _TIMEOUT_S)
            states = (state(lookup(poll(source.at), source.path)) for source in fields.output)
            self.output = Output(on=next((on for on in states if on is not None), None))
            if self.output.on == wanted.on:
                return
            if time.monotonic() > deadline:
                raise unconfirmed(wanted)
            time.sleep(_CONFIRM_POLL_S)

    def _values(self, poll: _Poll, number: int) -> dict[str, Any]:
        fields, index = self._maps[number], self.settings.index
        at = (fields.power or fields.current)[0].at
        values = {} if poll(at) is ABSENT else fields.extract(poll, index)
        for name, source in fields.sources():
            if name in MEASURES and name not in values and source.at in poll.failures:
                raise poll.failures[source.at]
        if lacking := fields.lacks(values):
            problem = "is garbled: it is not JSON" if isinstance(poll(at), str) else f"has no {lacking}"
            raise MismatchError(f"The reply of {self.settings.origin} {problem}.")
        self.settings.check_channel(number, values)
        return values

    def _reading(self, poll: _Poll, values: dict[str, Any]) -> Reading:
        self._follow(values)
        if any(state(lookup(poll(source.at), source.path)) is False for source in self._online):
            self.output = Output()
            return reading(values, stale="the device is offline, and this is its last known value")
        return reading(values)

    def _follow(self, values: dict[str, Any]) -> None:
        fields = self._maps[self._fitting]
        if fields.output:
            self.output = Output(on=values.get("output"))
        if "output" in values or (fields.switch_on and not fields.output):
            self.control = "switch"
        self._seen |= {name: value for name, value in values.items() if value is not None}
        info = self.settings.info(self._seen, self.info.rate_hz)
        self.info = replace(info, warnings=info.warnings + _age(values)) if self.settings.cached else info


def _age(values: dict[str, Any]) -> tuple[str, ...]:
    with suppress(TypeError, ValueError):
        changed = datetime.fromisoformat(values.get("timestamp", ""))
        if datetime.now(UTC) - changed > _OLD:
            when = changed.astimezone().isoformat(timespec="seconds")
            return (f"The value has not changed since {when}: a steady load and a dead sensor look alike.",)
    return ()
