"""One connection to a broker, driven by the caller's thread."""

import time
import uuid
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from ampdiff.core.background import within
from ampdiff.core.credentials import secret, trusted, untrusted
from ampdiff.core.errors import InputError, UnavailableError
from ampdiff.drivers import tap
from ampdiff.drivers.network.settings import NetworkSettings

_CONNECT_S = 2.0
#: A broker that freezes with its socket open is noticed within twice this.
_KEEP_ALIVE_S = 5
_BAD_LOGIN = ("Bad user name or password", "Not authorized")
_CHECK = "Check that the broker is running, and that `url` is right (mqtts:// for TLS)."


class MqttLink:
    def __init__(self, settings: NetworkSettings, folder: Path) -> None:
        self._settings, self._origin = settings, settings.origin
        self._messages: deque[MQTTMessage] = deque()
        self._answers: dict[str, Sequence[ReasonCode]] = {}
        client = self._client = Client(
            CallbackAPIVersion.VERSION2, f"ampdiff{uuid.uuid4().hex[:16]}", reconnect_on_failure=False
        )
        client.connect_timeout = _CONNECT_S
        if settings.username:
            client.username_pw_set(settings.username, secret(settings.password_env))
        if settings.address.scheme == "mqtts":
            client.tls_set_context(trusted(settings.ca_file, folder))
        client.on_connect = lambda _client, _data, _flags, code, _more: self._answers.update(connect=[code])
        client.on_subscribe = lambda _client, _data, _id, codes, _more: self._answers.update(subscribe=codes)
        client.on_message = lambda _client, _data, message: self._messages.append(message)

    def connect(self, topics: list[str]) -> None:
        settings, deadline = self._settings, time.monotonic() + _CONNECT_S
        host = settings.address.hostname or ""
        try:
            within(_CONNECT_S, lambda: self._client.connect(host, settings.port, _KEEP_ALIVE_S))
        except (OSError, ValueError) as error:
            problem = str(error) or "it did not answer"
            failed = UnavailableError(f"Cannot reach the broker {self._origin}: {problem}.", hint=_CHECK)
            raise untrusted(error, self._origin) or failed from error
        (code,) = self._answer("connect", deadline)
        if code.getName() in _BAD_LOGIN:
            raise InputError(
                f"The broker {self._origin} refused the login.",
                hint=f"Check `username` and {settings.password_env or '`password_env`'}.",
            )
        if code.is_failure:
            raise UnavailableError(f"The broker {self._origin} refused to connect: {code}.", hint=_CHECK)
        self._client.subscribe([(topic, 0) for topic in topics])
        if all(code.is_failure for code in self._answer("subscribe", deadline)):
            raise InputError(
                f"The broker {self._origin} does not let this user read {topics[-1]}.",
                hint="Allow it in the broker's access list.",
            )
        tap.opened("mqtt")

    def receive(self, deadline: float) -> MQTTMessage | None:
        if not self._pump(lambda: self._messages, deadline):
            return None
        message = self._messages.popleft()
        tap.carried("meter", bytes(message.payload), address=message.topic, retained=bool(message.retain))
        return message

    def publish(self, topic: str, body: str | None) -> None:
        """Never retained or queued, so that no command reaches a device later than it was meant."""
        if self._client.publish(topic, body, qos=0, retain=False).rc:
            raise self._lost()
        tap.carried("host", (body or "").encode(), address=topic)

    def close(self) -> None:
        with suppress(OSError):
            self._client.disconnect()
            if (connection := self._client.socket()) is not None:
                connection.close()

    def _answer(self, name: str, deadline: float) -> Sequence[ReasonCode]:
        if not self._pump(lambda: name in self._answers, deadline):
            raise UnavailableError(f"The broker {self._origin} did not answer in time.", hint=_CHECK)
        return self._answers[name]

    def _pump(self, is_done: Callable[[], Any], deadline: float) -> bool:
        while not is_done():
            left_s = deadline - time.monotonic()
            if self._client.loop(max(left_s, 0)) and not is_done():
                raise self._lost()
            if left_s <= 0:
                break
        return bool(is_done())

    def _lost(self) -> UnavailableError:
        return UnavailableError(f"The connection to the broker {self._origin} was lost.", hint=_CHECK)
