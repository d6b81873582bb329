"""`ampdiff.toml`: the operator's description of one device under test."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from ampdiff.core.errors import InputError
from ampdiff.core.tables import Section, read_toml, validate_table
from ampdiff.drivers.meters import Meter, parse_meter
from ampdiff.project.settings.agent import AgentSettings
from ampdiff.project.settings.battery import BatterySettings
from ampdiff.project.settings.check import CheckSettings
from ampdiff.project.settings.device import Budget, DeviceSettings
from ampdiff.project.settings.fleet import FleetSettings
from ampdiff.system.files import is_reserved_name


class FileSettings(Section):
    #: Folders outside the project that a model may read from and, with approval, write to.
    allow: list[str] = Field(default_factory=list)


class Settings(Section):
    """The whole file. Each meter's table is checked by its driver."""

    meters: dict[str, Any] = Field(default_factory=dict, max_length=256)
    device: DeviceSettings = Field(default_factory=DeviceSettings)
    check: CheckSettings = Field(default_factory=CheckSettings)
    budgets: list[Budget] = Field(default_factory=list, max_length=256)
    agent: AgentSettings = Field(default_factory=AgentSettings)
    files: FileSettings = Field(default_factory=FileSettings)
    fleet: FleetSettings | None = None
    battery: BatterySettings = Field(default_factory=BatterySettings)

    @field_validator("budgets", mode="before")
    @classmethod
    def _are_listed(cls, budgets: Any) -> Any:
        if isinstance(budgets, dict):
            raise ValueError("write [[budgets]], in double brackets, above each budget")
        return budgets


@dataclass(frozen=True)
class Config:
    settings: Settings = field(default_factory=Settings)
    meters: dict[str, Meter] = field(default_factory=dict)

    @property
    def fed_by(self) -> dict[str, str | None]:
        return {name: meter.settings.fed_by for name, meter in self.meters.items()}


def load_config(path: Path) -> Config:
    settings = validate_table(Settings, read_toml(path), path)
    config = Config(
        settings, {name: parse_meter(name, table, path) for name, table in settings.meters.items()}
    )
    _check_folder_names(config.meters, path)
    _check_feeds(config.fed_by, path)
    _check_budgets(settings, path)
    return config


def _check_folder_names(names: Iterable[str], path: Path) -> None:
    """A session has a folder for each meter, and Windows keeps some names for devices."""
    for name in names:
        if is_reserved_name(name):
            raise InputError(
                f"{path}: Windows does not allow {name!r} as a name.",
                hint=f"Call the meter {name}_rail, say.",
                code="bad_config",
            )


def _check_budgets(settings: Settings, path: Path) -> None:
    """A misspelt name would let a budget go unchecked."""
    for budget in settings.budgets:
        for key, known in (("meter", settings.meters), ("mode", settings.device.modes)):
            if (name := getattr(budget, key)) is not None and name not in known:
                raise InputError(
                    f"{path}: a budget names the {key} {name!r}, which is not in this file.",
                    hint=f"Use one of: {', '.join(known)}." if known else f"Leave `{key}` out.",
                    code="bad_config",
                )


def _check_feeds(fed_by: dict[str, str | None], path: Path) -> None:
    for name in fed_by:
        chain = [name]
        while (feeder := fed_by[chain[-1]]) is not None:
            if feeder not in fed_by or feeder in chain:
                fault = "makes a loop" if feeder in chain else "is not a meter in this file"
                raise InputError(
                    f"{path}: meters.{chain[-1]}.fed_by = {feeder!r} {fault}.",
                    hint="Name the meter whose reading already includes this one's.",
                    code="bad_config",
                )
            chain.append(feeder)
