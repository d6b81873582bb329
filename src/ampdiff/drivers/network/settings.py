"""Settings that network meters share. A built-in profile is only a set of defaults for them."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar
from urllib.parse import SplitResult, unquote, urlsplit

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, field_validator, model_validator

from ampdiff.core.credentials import VARIABLE_NAME
from ampdiff.core.files import digest
from ampdiff.core.meter import MeterInfo
from ampdiff.core.tables import Section, checked_url
from ampdiff.drivers.network.fields import MEASURES, FieldMap, MismatchError, Several, Source, quantities
from ampdiff.drivers.profile import ProfileSettings, fill

D = TypeVar("D", bound=Section)

#: How the common plugs and hubs are told to switch, in a request, a topic or a message.
_SWITCHING = re.compile(
    r"turn[=_](on|off|toggle)|Switch\.(Set|Toggle)|cmnd=(Power\d*[ +]|Backlog)|cmnd/\S+/(POWER\d*|Backlog) \S"
    r"|/(set|command|toggle)\b|/api/services/",
    re.IGNORECASE,
)


class NetworkSettings(ProfileSettings):
    model_config = ConfigDict(hide_input_in_errors=True)
    #: The schemes of `url`, with their ports. The first is the default.
    schemes: ClassVar[Mapping[str, int]]

    #: The keys that say what is sent to the device.
    spoken_keys: ClassVar[tuple[str, ...]] = ("ask", "fields")

    url: str
    #: Several maps are tried in turn.
    fields: Several[FieldMap] = ()
    #: Numbered as the device numbers them, from `first_channel`.
    channel: int | None = Field(default=None, ge=0)
    first_channel: int = Field(default=0, ge=0)
    #: If any of these says offline, the device is not there.
    online: Several[Source] = ()
    username: str | None = None
    password_env: str | None = Field(default=None, pattern=VARIABLE_NAME)
    #: Certificates to trust instead of the system's.
    ca_file: Path | None = None
    mains: bool = False
    resolution_w: float | None = Field(default=None, gt=0)

    @field_validator("url")
    @classmethod
    def _is_an_address(cls, url: str) -> str:
        url = url.strip() if "://" in url else f"{next(iter(cls.schemes))}://{url.strip()}"
        return checked_url(url, cls.schemes, "`username` and `password_env`", query=True)

    @model_validator(mode="after")
    def _has_fields(self) -> Self:
        if not self.fields:
            raise ValueError(f"give a `profile` ({', '.join(self.profiles)}) or your own `fields`")
        if self.index < 0:
            raise ValueError(f"this device counts its channels from {self.first_channel}")
        self.field_maps()
        return self

    def own_words(self) -> set[str]:
        built_in = self.profiles.get(self.profile or "", {})
        own = set()
        for key in self.model_fields_set.intersection(self.spoken_keys):
            usual: Any = built_in.get(key)
            if usual is not None:
                usual = _adapter(type(self), key).validate_python(usual)
            if getattr(self, key) and getattr(self, key) != usual:
                own.add(key)
        if not self._requests_fields and not any(fields.switch_on for fields in self.fields):
            own.discard("fields")
        return own | ({"url"} if self.address.query else set())

    @property
    def _requests_fields(self) -> bool:
        """Whether a field's place is sent to the device. A subscription sends it nothing."""
        return False

    def reading_requests(self) -> list[str]:
        """What a mere reading sends."""
        return [self.fill(f"{ask.at} {ask.body or ''}") for ask in getattr(self, "ask", ())]

    def unsafe_words(self, *, read_only: bool) -> str | None:
        if not self.own_words():
            return None
        commands = [
            each for fields in self.field_maps() for each in (fields.switch_on, fields.switch_off) if each
        ]
        switching = {f"{command.at} {command.body or ''}" for command in commands}
        for request in self.reading_requests():
            if request in switching or _SWITCHING.search(unquote(f"{request} {self.address.query}")):
                return "a request that it sends for a reading would switch the output"
        return None

    @property
    def address(self) -> SplitResult:
        return urlsplit(self.url)

    @property
    def port(self) -> int:
        return self.address.port or self.schemes[self.address.scheme]

    @property
    def origin(self) -> str:
        """Safe to show, unlike a path or query that the user wrote."""
        return f"{self.address.scheme}://{self.address.netloc}"

    @property
    def index(self) -> int:
        return 0 if self.channel is None else self.channel - self.first_channel

    def placeholders(self) -> dict[str, str]:
        phase = "total" if self.channel is None else dict(enumerate("abc")).get(self.index, "none")
        return {"channel": str(self.first_channel + self.index), "phase": phase}

    def fill(self, template: str) -> str:
        return fill(template, self.placeholders())

    def filled(self, declared: D) -> D:
        """A copy with the placeholders in its text replaced, at any depth."""

        def visit(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(visit, value))
            if isinstance(value, Section):
                return value.model_copy(update={key: visit(item) for key, item in value})
            return self.fill(value) if isinstance(value, str) else value

        copy: D = visit(declared)
        return copy

    def field_maps(self) -> list[FieldMap]:
        return [self.filled(fields) for fields in self.fields]

    def check_channel(self, number: int, values: Mapping[str, Any]) -> None:
        """Refuses the only channel's values, from the field map at `number`, if another was asked for."""
        places = (
            source.at + source.path for name, source in self.fields[number].sources() if name in MEASURES
        )
        if (
            self.index
            and not values["has_channels"]
            and not re.search(r"\{(channel|phase)\}", "".join(places))
        ):
            raise MismatchError("The device has only one channel.")

    def identity(self, *more: object) -> str:
        """Each channel of a device, or value of a hub, is a meter of its own."""
        places = [(s.at, s.path) for fields in self.field_maps() for s in (*fields.current, *fields.power)]
        what = repr((self.address.path.rstrip("/"), self.address.query, places, self.index, more))
        return f"{self.driver}:{self.address.hostname}:{self.port}:{digest(what)}"

    def info(self, values: Mapping[str, Any] | None, rate_hz: float | None) -> MeterInfo:
        """With no reading yet, it lists all that the first field map could give."""
        return MeterInfo(
            model=self.model or f"{self.driver.upper()} meter",
            quantities=quantities(values or dict(self.fields[0].sources())),
            rate_hz=rate_hz,
            resolution_a=self.resolution_a,
            resolution_w=self.resolution_w,
            mains=self.mains,
            warnings=self.warnings,
            details={"address": self.origin, "profile": self.profile, "channel": self.channel},
        )


@cache
def _adapter(settings: type[BaseModel], key: str) -> TypeAdapter[Any]:
    """Making one takes milliseconds, and every reading asks what a meter would be sent."""
    return TypeAdapter(settings.model_fields[key].rebuild_annotation())
