"""One kept-alive connection to a device: logins, deadlines, limits and errors."""

import ipaddress
import os
import ssl
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import httpx2
from filelock import FileLock

from ampdiff.core.background import within
from ampdiff.core.credentials import secret, trusted, untrusted
from ampdiff.core.errors import InputError, UnavailableError
from ampdiff.core.files import digest, user_folder
from ampdiff.drivers import tap
from ampdiff.drivers.network.fields import ABSENT, MAX_DOCUMENT_BYTES, MismatchError, lookup, parse
from ampdiff.drivers.network.pinning import PinnableSettings, pinned, with_pin_offered
from ampdiff.drivers.network.profiles import NEVER_ANSWERS
from ampdiff.drivers.profile import fill

_BACK_OFF_S = 2.0
_LONGEST_TURN_S = 5.0
_CHECK = "Check that it is on, and that `url` is right."


class _Reply(NamedTuple):
    status: int
    content: bytes
    redirects_to_https: bool


class _Login(httpx2.DigestAuth):
    """Answers whichever challenge comes, Digest or Basic, and from then on logs in unasked."""

    def __init__(self, username: str, password: str) -> None:
        super().__init__(username, password)
        self._basic = httpx2.BasicAuth(username, password)
        self._is_basic = False

    def auth_flow(self, request: httpx2.Request) -> Generator[httpx2.Request, httpx2.Response, None]:
        if not self._is_basic:
            digest = super().auth_flow(request)
            response = yield next(digest)
            try:
                yield digest.send(response)
                return
            except StopIteration:
                self._is_basic = response.status_code == 401
        if self._is_basic:
            yield from self._basic.auth_flow(request)


class HttpLink:
    """Outlives its connections, so that a device sees one login and is left alone when it asks to be."""

    def __init__(self, settings: PinnableSettings, folder: Path) -> None:
        self._settings, self._folder, self._origin = settings, folder, settings.origin
        self._client: httpx2.Client | None = None
        self._quiet_until = 0.0
        self._was_sent = self._has_answered = False
        password, token = secret(settings.password_env), secret(settings.token_env)
        token = token and token.strip()
        if token and not (token.isascii() and token.isprintable()):
            raise InputError(f"{settings.token_env} does not hold a token.", hint="Copy the token again.")
        username = settings.username or "admin"
        self._login = _Login(username, password) if password else None
        self._secrets = [form for text in (password, token) if text for form in (text, quote(text, safe=""))]
        known = {"username": username, "password": password or "", "token": token or ""}
        query = {key: fill(value, known) for key, value in settings.secret_query.items()}
        self._query = urlencode(query, quote_via=quote) if self._secrets else ""
        is_bearer = token and "{token}" not in "".join(settings.secret_query.values())
        self._headers = {"Authorization": f"Bearer {token}"} if is_bearer else {}
        tap.opened("http")

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
            self._client = None

    def wait_for_turn(self) -> None:
        """Keeps `request_gap_s`, across processes, since a cloud's limit is for the whole account."""
        if not (gap_s := self._settings.request_gap_s):
            return
        path = user_folder() / "pace" / digest(self._origin)
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            last_s = path.stat().st_mtime if path.exists() else 0.0
            wait_s = max(last_s + gap_s - time.time(), 0)
            if wait_s > _LONGEST_TURN_S + 2 * gap_s:
                wait_s = gap_s  # No turn is ever booked that far ahead, so the clock has been set back.
            if wait_s > _LONGEST_TURN_S:
                raise UnavailableError(
                    f"Other meters use up the request limit of {self._origin}.",
                    hint="Raise their `interval_s`.",
                )
            path.touch()
            os.utime(path, (time.time() + wait_s,) * 2)
        time.sleep(wait_s)

    def request(self, at: str, body: str | None, timeout_s: float) -> Any:
        """The parsed reply. Errors are raised without their causes, whose text may hold a secret."""
        if time.monotonic() < self._quiet_until:
            raise self._too_many()
        client = self._client = self._client or self._connect()
        self._was_sent = False
        tap.carried("host", (body or "").encode(), address=at)
        try:
            reply = within(timeout_s, lambda: self._exchange(client, at, body, timeout_s))
        except (TimeoutError, httpx2.TimeoutException):
            self.close()
            raise UnavailableError(
                f"{self._origin} did not answer in time.", hint=self._next_step()
            ) from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError, NotImplementedError) as error:
            self.close()
            failed = UnavailableError(
                f"Cannot read {self._origin}: {self._quoted(error)}.", hint=self._next_step()
            )
            raise self._certificate_refusal(error) or failed from None
        tap.carried("meter", reply.content, status=reply.status)
        if reply.redirects_to_https and self._settings.address.scheme == "http":
            # Its `Location` is not shown, since that repeats any secret in the query.
            raise InputError(
                f"{self._origin} redirects to HTTPS, as newer Shellys can.",
                hint="Begin `url` with https://, and leave out a port of 80.",
            )
        document = parse(reply.content)
        self._raise_errors(reply.status, document, f"{self._origin}{at.partition('?')[0]}")
        return document

    def _certificate_refusal(self, error: Exception) -> InputError | None:
        refusal, host = untrusted(error, self._origin), self._settings.address.hostname or ""
        # A public host whose certificate fails is being intercepted, or is broken. Neither is mended by a pin.
        return (
            with_pin_offered(refusal, host, self._settings.port) if refusal and _is_local(host) else refusal
        )

    def _next_step(self) -> str:
        if self._was_sent and not self._has_answered:
            return NEVER_ANSWERS.get(self._settings.profile or "", _CHECK)
        return _CHECK

    def _connect(self) -> httpx2.Client:
        address, pin = self._settings.address, self._settings.cert_sha256
        # Plain HTTP loads no certificates, which saves each meter a megabyte.
        verify: ssl.SSLContext | bool = False
        if address.scheme == "https":
            verify = pinned(pin, self._origin) if pin else trusted(self._settings.ca_file, self._folder)
        return httpx2.Client(
            auth=self._login,
            headers=self._headers,
            verify=verify,
            trust_env=address.scheme == "https" and not pin and not _is_local(address.hostname or ""),
            limits=httpx2.Limits(max_connections=1, keepalive_expiry=None),
        )

    def _exchange(self, client: httpx2.Client, at: str, body: str | None, timeout_s: float) -> _Reply:
        deadline = time.monotonic() + timeout_s

        def stop_if_late(event: str, details: object) -> None:
            # A command whose connection came too late must not be sent after it was reported as failed.
            if event.endswith("send_request_headers.started") and time.monotonic() > deadline:
                raise TimeoutError
            self._was_sent |= event.endswith("send_request_headers.complete")

        address = self._settings.address
        path, _, query = at.partition("?")
        full_path = address.path.rstrip("/") + "/" + path.lstrip("/") if path else address.path
        query = "&".join(filter(None, (query, address.query)))
        url = httpx2.URL(f"{self._origin}{full_path}?{query}".removesuffix("?"))
        # The library logs each URL, so secrets go only into the request line.
        target = url.raw_path + (f"{'&' if query else '?'}{self._query}".encode() if self._query else b"")
        with client.stream(
            "GET" if body is None else "POST",
            url,
            content=body,
            headers={} if body is None else {"Content-Type": "application/json"},
            timeout=timeout_s,
            extensions={"trace": stop_if_late, "target": target},
        ) as response:
            self._has_answered = True
            content = bytearray()
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > MAX_DOCUMENT_BYTES:
                    raise ValueError(f"its reply is longer than {MAX_DOCUMENT_BYTES >> 20} MB")
            to_https = response.is_redirect and response.headers.get("Location", "").lower().startswith(
                "https:"
            )
            return _Reply(response.status_code, bytes(content), to_https)

    def _raise_errors(self, status: int, document: Any, where: str) -> None:
        if status == 429:
            self._quiet_until = time.monotonic() + _BACK_OFF_S
            raise self._too_many()
        signs = [
            sign
            for sign in self._settings.errors
            if (value := lookup(document, sign.path)) not in (ABSENT, None) and sign.equals in (None, value)
        ]
        if status in (401, 403) or any(sign.bad_login for sign in signs):
            variable = self._settings.token_env or self._settings.password_env
            raise InputError(
                f"{self._origin} refused the login." if variable else f"{self._origin} asks for a login.",
                hint=f"Correct {variable}, and run `ampdiff release`."
                if variable
                else "Name the variable that holds it in `password_env` or `token_env`.",
            )
        if signs:
            raise MismatchError(f"{where} answered with an error: {self._quoted(document)}.")
        if status >= 300:
            raise MismatchError(f"{where} answered with status {status}.")

    def _too_many(self) -> UnavailableError:
        return UnavailableError(f"{self._origin} is busy: too many requests.", hint="Raise `interval_s`.")

    def _quoted(self, said: object) -> str:
        text = str(said) or type(said).__name__
        for hidden in (*self._secrets, self._settings.address.query):
            for form in (hidden, repr(hidden)[1:-1]) if hidden else ():
                text = text.replace(form, "***")
        return "".join(letter if letter.isprintable() else " " for letter in text[:160]).rstrip(".")


def _is_local(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return "." not in host or host.endswith((".local", ".localhost"))
