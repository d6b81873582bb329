"""The `[fleet]` section: the database that many benches share, and what this one is called there."""

from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, Field, field_validator

from ampdiff.core.credentials import VARIABLE_NAME
from ampdiff.core.tables import Section, checked_url

Label = Annotated[str, Field(min_length=1, max_length=100)]


class FleetSettings(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    #: ClickHouse's HTTP interface.
    url: str
    database: str = Field("ampdiff", pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,63}$")
    username: str | None = None
    password_env: str | None = Field(None, pattern=VARIABLE_NAME)
    ca_file: Path | None = None
    #: Default: the machine's name and the project's folder.
    bench: Label | None = None
    #: The device under test, such as its serial number. Default: the bench.
    board: Label | None = None
    batch: Label | None = None

    @field_validator("url")
    @classmethod
    def _is_an_address(cls, url: str) -> str:
        return checked_url(url, ("http", "https"), "`username` and `password_env`")

    @property
    def labels(self) -> dict[str, str]:
        """For a session's provenance, so that it keeps its board when the next one is put on the bench."""
        return self.model_dump(include={"board", "batch"}, exclude_none=True)
