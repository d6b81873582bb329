"""A meter as a configuration file describes it."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ampdiff.core.errors import InputError
from ampdiff.core.files import digest
from ampdiff.core.tables import read_toml, validate_table
from ampdiff.drivers.base import Driver, MeterSettings
from ampdiff.drivers.catalog import driver_class

# These take effect without reopening the meter.
_LIVE_KEYS = {
    "description",
    "fed_by",
    "max_voltage_v",
    "min_voltage_v",
    "max_current_a",
    "keep_samples",
    "digital",
}


@dataclass(frozen=True)
class Meter:
    name: str
    settings: MeterSettings
    config_path: Path

    @cached_property
    def driver(self) -> Driver:
        """Not opened. Only a recorder opens it."""
        return driver_class(self.settings.driver)(self.settings, self.config_path.parent)

    @property
    def key(self) -> str:
        """Names this entry of this file."""
        return digest(f"{self.config_path}\n{self.name}")

    @property
    def device(self) -> str:
        """The same for every project that names this physical device. A replug can change it."""
        identity = self.driver.identity
        return digest(identity) if identity else self.key

    @cached_property
    def fingerprint(self) -> str:
        """Changes when a recorder would have to open the meter again."""
        return digest(self.name + self.settings.model_dump_json(exclude=_LIVE_KEYS))


def parse_meter(name: str, table: Any, config_path: Path) -> Meter:
    if not re.fullmatch(r"[a-z0-9_]{1,20}", name) or name in ("now", "stats"):
        raise InputError(
            f"{config_path}: {name!r} cannot name a meter.",
            hint="It becomes part of a tool's name: use up to 20 of a-z, 0-9 and _, not 'now' or 'stats'.",
            code="bad_config",
        )
    if not isinstance(table, dict):
        hint = "Each meter has a table with its name, such as [meters.main]."
        raise InputError(f"{config_path}: meters.{name} is not a table.", hint=hint, code="bad_config")
    driver = table.get("driver")
    try:
        model = driver_class(driver).Settings if isinstance(driver, str) else MeterSettings
    except InputError as error:
        message = f"{config_path}: meters.{name}.driver: {error.message}"
        raise InputError(message, hint=error.hint, code="bad_config") from error
    return Meter(name, validate_table(model, table, config_path, f"meters.{name}"), config_path)


def load_meter(config_path: Path, name: str) -> Meter:
    """The meter as the file has it now."""
    tables = read_toml(config_path).get("meters")
    if not isinstance(tables, dict) or name not in tables:
        raise InputError(
            f"{config_path} no longer has [meters.{name}].", hint="Restore it.", code="bad_config"
        )
    return parse_meter(name, tables[name], config_path)
