"""What a project asks to be trusted with."""

from typing import Annotated, Any

from ampdiff.answers.base import Answer, Record, Unlisted


class GrantRow(Record):
    """One part of the configuration that needs trust."""

    table: str
    effect: Annotated[str, "What it does"]
    keys: Annotated[dict[str, Any], "A change to any of these ends the trust"]


class Trust(Answer):
    """Whether the project is trusted from now on."""

    project: Annotated[str, "Its configuration file"]
    trusted: Annotated[bool, "True also where nothing needs trust"]
    grants: tuple[GrantRow, ...]
    revoked: Unlisted[bool] = False
