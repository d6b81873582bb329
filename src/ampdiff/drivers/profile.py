"""Settings whose defaults can come from a named profile, so that users can write whatever is built in."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import Field, model_validator

from ampdiff.drivers.base import MeterSettings

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def fill(template: str, values: Mapping[str, str]) -> str:
    """Unlike `str.format`, this leaves the braces of JSON alone."""
    return _PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), template)


class ProfileSettings(MeterSettings):
    profiles: ClassVar[Mapping[str, Mapping[str, Any]]]

    profile: str | None = None
    model: str | None = None
    resolution_a: float | None = Field(default=None, gt=0)
    #: Repeated in every answer about the meter.
    warnings: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _with_profile(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(name := given.get("profile"), str):
            return given
        if name not in cls.profiles:
            raise ValueError(f"there is no profile {name!r}: use one of {', '.join(cls.profiles)}")
        return {**cls.profiles[name], **given}
