"""ClickHouse over HTTP. Values travel beside a query, as a table of data, and never inside its text."""

import json
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any, Self

import httpx2
import numpy as np
from numpy.typing import NDArray

from ampdiff.core.background import within
from ampdiff.core.credentials import secret, trusted, untrusted
from ampdiff.core.errors import AmpdiffError, InputError, UnavailableError
from ampdiff.fleet import schema
from ampdiff.project.context import Context
from ampdiff.project.project import Project
from ampdiff.project.settings.fleet import FleetSettings
from ampdiff.project.trust import fleet_grant

Row = dict[str, Any]
Rows = NDArray[np.void]
Value = str | int | float | Sequence[str]

_TIMEOUT_S = 120
_CONNECT_S = 5
_TYPES = {str: "String", int: "Int64", float: "Float64"}
# ClickHouse's error codes.
_NOT_CREATED = (60, 81)
_LOGIN_REFUSED = (192, 193, 194, 195, 516)
_NOT_PERMITTED = (164, 291, 497)


class EmptyFleetError(InputError):
    default_code = "fleet_empty"


def fleet_settings(project: Project) -> FleetSettings:
    if (settings := project.config.settings.fleet) is None:
        hint = 'Add [fleet] with url = "http://HOST:8123", your ClickHouse server, to ampdiff.toml.'
        raise InputError("This project belongs to no fleet.", hint=hint, code="no_fleet")
    project.require_table(fleet_grant)
    return settings


class Database:
    """All the requests on one of these share the caller's deadline."""

    def __init__(self, context: Context) -> None:
        project = context.project
        self.settings = settings = fleet_settings(project)
        self._deadline = context.deadline
        password, is_tls = secret(settings.password_env), settings.url.startswith("https")
        self._client = httpx2.Client(
            auth=(settings.username or "default", password or ""),
            verify=is_tls and trusted(settings.ca_file, project.root),
            # A proxy that the environment names never sees a password in the clear.
            trust_env=is_tls,
            timeout=httpx2.Timeout(_TIMEOUT_S, connect=_CONNECT_S),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._client.close()

    def create(self) -> None:
        name = self.settings.database
        self._post(f"CREATE DATABASE IF NOT EXISTS `{name}`", {"database": "system"}, content=b"")
        for table in schema.TABLES:
            self._post(table, content=b"")

    def select(self, sql: str, /, *, wanted: Rows | None = None, **values: Value) -> list[Row]:
        """In `sql`, `{name}` stands for one of the values, and `wanted` is a table of those rows."""
        tables: dict[str, tuple[str, str, bytes]] = {}
        if values:
            columns = [
                f"given_{name} {_TYPES.get(type(value), 'Array(String)')}" for name, value in values.items()
            ]
            given = _json_lines([{f"given_{name}": value for name, value in values.items()}])
            tables["given"] = ", ".join(columns), "JSONEachRow", given
            sql = sql.format_map({name: f"(SELECT given_{name} FROM given)" for name in values})
        if wanted is not None:
            tables["wanted"] = schema.structure(wanted.dtype), "RowBinary", wanted.tobytes()
        options = {"wait_end_of_query": "1"}
        for name, (structure, form, _) in tables.items():
            options |= {f"{name}_structure": structure, f"{name}_format": form}
        files = {name: (name, content) for name, (_, _, content) in tables.items()}
        reply = self._post(f"{' '.join(sql.split())} FORMAT JSON", options, files=files)
        try:
            answer = reply.json()
            # Old servers quote 64-bit numbers.
            whole = [column["name"] for column in answer["meta"] if column["type"].endswith("Int64")]
            return [row | {name: int(row[name]) for name in whole} for row in answer["data"]]
        except (ValueError, KeyError, TypeError):
            raise self._not_clickhouse() from None

    def insert(self, table: str, rows: Rows | Sequence[Row]) -> None:
        if len(rows) == 0:
            return
        if isinstance(rows, np.ndarray):
            names = ", ".join(rows.dtype.names or ())
            self._post(f"INSERT INTO {table} ({names}) FORMAT RowBinary", content=rows.tobytes())
        else:
            self._post(f"INSERT INTO {table} FORMAT JSONEachRow", content=_json_lines(rows))

    def _post(self, sql: str, options: Mapping[str, str] | None = None, **body: Any) -> httpx2.Response:
        url, query = self.settings.url, {"database": self.settings.database, **(options or {}), "query": sql}
        timeout_s = _TIMEOUT_S if self._deadline is None else self._deadline - time.monotonic()
        try:
            reply = within(timeout_s, lambda: self._client.post(url, params=query, **body))
        except (TimeoutError, httpx2.TimeoutException):
            raise self._unavailable("did not answer in time") from None
        except (httpx2.HTTPError, OSError) as error:
            raise untrusted(error, url) or self._unavailable(f"cannot be reached ({error})") from None
        if reply.status_code != 200 or "x-clickhouse-exception-code" in reply.headers:
            raise self._refusal(reply)
        return reply

    def _unavailable(self, fault: str) -> UnavailableError:
        hint = "Nothing is lost: each bench keeps its sessions. Check the server, then try again."
        return UnavailableError(
            f"The fleet at {self.settings.url} {fault}.", hint=hint, code="fleet_unavailable"
        )

    def _not_clickhouse(self) -> InputError:
        hint = "Set `url` under [fleet] to its HTTP port, which is 8123 (8443 with TLS) and not 9000."
        return InputError(
            f"{self.settings.url} does not answer as ClickHouse does.", hint=hint, code="bad_config"
        )

    def _refusal(self, reply: httpx2.Response) -> AmpdiffError:
        found = re.search(r"Code: (\d+).*?DB::Exception: (.{0,300})", reply.text[:5000])
        code, cause = (int(found[1]), found[2].partition(", e.what()")[0].rstrip(". ")) if found else (0, "")
        if code in _NOT_CREATED:
            message = (
                f"Nothing has been synced to the database {self.settings.database} at {self.settings.url}."
            )
            return EmptyFleetError(message, hint="Run `ampdiff fleet sync` on a bench.")
        if code in _LOGIN_REFUSED or reply.status_code == 401:
            hint = "Check `username` and `password_env` under [fleet]."
            return InputError(
                f"The fleet at {self.settings.url} refused the login.", hint=hint, code="fleet_login"
            )
        if code in _NOT_PERMITTED:
            hint = "Use a ClickHouse user who may select, insert and, the first time, create."
            return InputError(f"The fleet refused: {cause}.", hint=hint, code="fleet_login")
        if found or reply.status_code >= 500 or reply.status_code in (408, 429):
            return self._unavailable(f"failed: {cause or f'HTTP {reply.status_code}'}")
        return self._not_clickhouse()


def _json_lines(rows: Sequence[Row]) -> bytes:
    return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows).encode(errors="replace")
