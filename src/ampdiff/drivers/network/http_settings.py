"""The keys of an `http` meter."""

import re
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from ampdiff.core.credentials import VARIABLE_NAME
from ampdiff.core.tables import Section
from ampdiff.drivers.network.fields import FieldMap, Several
from ampdiff.drivers.network.profiles import HTTP_PROFILES, Table
from ampdiff.drivers.network.settings import NetworkSettings

#: Goes into a URL or JSON as it is.
Name = Annotated[str, Field(pattern=r"^[\w.:-]+$")]
_UNNAMED_ENTITY = re.compile(r"\{\w+_entity\}")


class ErrorSign(Section):
    """A reply that has this path, with this value if one is given, is an error whatever its status."""

    path: str
    equals: bool | int | str | None = None
    bad_login: bool = False


class HttpSettings(NetworkSettings):
    schemes: ClassVar[dict[str, int]] = {"http": 80, "https": 443}
    profiles: ClassVar[dict[str, Table]] = HTTP_PROFILES
    spoken_keys: ClassVar[tuple[str, ...]] = ("fields", "online", "body", "secret_query")

    interval_s: float = Field(default=1.0, ge=0.01, le=3600)
    device: Name | None = None
    entities: dict[Literal["power", "current", "voltage", "energy", "switch"], Name] = Field(
        default_factory=dict
    )
    #: Sent as a bearer token, unless `secret_query` places it.
    token_env: str | None = Field(default=None, pattern=VARIABLE_NAME)
    #: Query parameters that may hold `{username}`, `{password}` and `{token}`.
    secret_query: dict[str, str] = Field(default_factory=dict)
    #: JSON to POST for a reading, instead of a GET.
    body: str | None = None
    errors: Several[ErrorSign] = ()
    #: The least time between any two requests to this host, from all of this user's meters.
    request_gap_s: float = Field(default=0.0, ge=0, le=2)
    #: The server keeps the last value that it heard, and `timestamp` says when that changed.
    cached: bool = False

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.device is None and "{device}" in repr((self.body, self.fields)):
            raise ValueError("this profile needs `device`, the device's id")
        if self.token_env is None and "{token}" in "".join(self.secret_query.values()):
            raise ValueError("this profile needs `token_env`, the environment variable that holds the key")
        return self

    @property
    def _requests_fields(self) -> bool:
        return True

    def reading_requests(self) -> list[str]:
        sources = [*self.online, *(source for fields in self.fields for _, source in fields.sources())]
        return [
            self.fill(f"{self.address.path.rstrip('/')}{source.at} {self.body or ''}") for source in sources
        ]

    def placeholders(self) -> dict[str, str]:
        entities = {f"{name}_entity": entity for name, entity in self.entities.items()}
        return super().placeholders() | entities | {"device": self.device or ""}

    def field_maps(self) -> list[FieldMap]:
        return [_with_named_entities(fields) for fields in super().field_maps()]


def _with_named_entities(fields: FieldMap) -> FieldMap:
    def named(declared: Section | None) -> bool:
        return not _UNNAMED_ENTITY.search(repr(declared))

    kept = fields.model_copy(
        update={
            key: tuple(filter(named, value)) if isinstance(value, tuple) else value if named(value) else None
            for key, value in fields
        }
    )
    if not (kept.power or kept.current):
        raise ValueError('this profile needs `entities`, such as { power = "sensor.plug_power" }')
    return kept
