"""Finds a driver by name, and imports it on use."""

import difflib
from importlib.metadata import EntryPoint, entry_points

from ampdiff.core.errors import InputError
from ampdiff.drivers.base import Driver
from ampdiff.drivers.offer import Question, UsbModel

ENTRY_POINT_GROUP = "ampdiff.drivers"
BUILT_IN = {
    "http": "ampdiff.drivers.http:HttpDriver",
    "iotpower-cc": "ampdiff.drivers.iotpower_cc:IotPowerCcDriver",
    "iotpower-v1": "ampdiff.drivers.iotpower_v1:IotPowerV1Driver",
    "joulescope": "ampdiff.drivers.joulescope:JoulescopeDriver",
    "mqtt": "ampdiff.drivers.mqtt:MqttDriver",
    "ppk2": "ampdiff.drivers.ppk2:Ppk2Driver",
    "replay": "ampdiff.formats.replay:ReplayDriver",
    "scpi": "ampdiff.drivers.scpi:ScpiDriver",
    "serial-lines": "ampdiff.drivers.serial_lines:SerialLinesDriver",
    "sim": "ampdiff.drivers.sim:SimDriver",
}


def driver_names() -> list[str]:
    """The built-in drivers, and those that other packages have installed."""
    return sorted({*BUILT_IN, *entry_points(group=ENTRY_POINT_GROUP).names})


def driver_class(name: str) -> type[Driver]:
    if name in BUILT_IN:
        entry = EntryPoint(name, BUILT_IN[name], ENTRY_POINT_GROUP)
    else:
        installed = entry_points(group=ENTRY_POINT_GROUP)
        if name not in installed.names:
            known = driver_names()
            choices = difflib.get_close_matches(name, known) or known
            raise InputError(f"There is no driver {name!r}.", hint=f"Use one of: {', '.join(choices)}.")
        entry = installed[name]
    try:
        found = entry.load()
    except ImportError as error:
        raise InputError(f"The driver {name!r} cannot load: {error}.", hint="Install its package.") from error
    except Exception as error:  # Another package's code can raise anything.
        message = f"The driver {name!r} cannot load: {type(error).__name__}: {error}."
        raise InputError(message, hint="Update or remove its package.") from error
    if not (isinstance(found, type) and issubclass(found, Driver)):
        raise InputError(f"The driver {name!r} is no ampdiff.Driver.", hint="Update or remove its package.")
    for key, kind in (("usb_models", UsbModel), ("questions", Question)):
        declared = getattr(found, key)
        if not (isinstance(declared, tuple | list) and all(isinstance(each, kind) for each in declared)):
            message = f"The driver {name!r} cannot load: its {key} is no tuple of {kind.__name__}."
            raise InputError(message, hint="Update or remove its package.")
    return found
