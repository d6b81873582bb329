"""ampdiff reads power meters, and says whether a change made a device draw more, and why.

The names in `__all__` are the public API. Every module is private.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from ampdiff.core.version import __version__

if _TYPE_CHECKING:
    from ampdiff.agent.api import Agent
    from ampdiff.agent.outcome import AgentRun
    from ampdiff.agent.scripted import ScriptedModel
    from ampdiff.agent.transcript import Event, Usage
    from ampdiff.core.blocks import Block
    from ampdiff.core.errors import AmpdiffError, DeniedError, InputError, UnavailableError
    from ampdiff.core.meter import MeterInfo
    from ampdiff.core.result import Result
    from ampdiff.drivers.base import Driver, MeterSettings, Output, Reading
    from ampdiff.drivers.offer import Question, UsbModel
    from ampdiff.operations.bench import Bench, analyze, compare
    from ampdiff.operations.declare import Approval, tool

# Imported on use, so that the command line and the pytest plugin start quickly.
_HOMES = {
    "agent.api": ("Agent",),
    "agent.outcome": ("AgentRun",),
    "agent.scripted": ("ScriptedModel",),
    "agent.transcript": ("Event", "Usage"),
    "operations.bench": ("Bench", "analyze", "compare"),
    "core.blocks": ("Block",),
    "core.errors": ("AmpdiffError", "DeniedError", "InputError", "UnavailableError"),
    "core.meter": ("MeterInfo",),
    "core.result": ("Result",),
    "drivers.base": ("Driver", "MeterSettings", "Output", "Reading"),
    "drivers.offer": ("Question", "UsbModel"),
    "operations.declare": ("Approval", "tool"),
}

__all__ = [
    "Agent",
    "AgentRun",
    "AmpdiffError",
    "Approval",
    "Bench",
    "Block",
    "DeniedError",
    "Driver",
    "Event",
    "InputError",
    "MeterInfo",
    "MeterSettings",
    "Output",
    "Question",
    "Reading",
    "Result",
    "ScriptedModel",
    "UnavailableError",
    "Usage",
    "UsbModel",
    "__version__",
    "analyze",
    "compare",
    "tool",
]


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(_import_module(f"ampdiff.{module}"), name)
    raise AttributeError(f"module 'ampdiff' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
