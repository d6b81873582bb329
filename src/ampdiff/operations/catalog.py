"""Every tool that ampdiff has."""

from importlib import import_module

from ampdiff.core.result import Result
from ampdiff.live import readings
from ampdiff.operations.declare import Effect, Tool
from ampdiff.project.project import Project

#: Modules of this package, in the order in which their tools are listed.
_MODULES = [
    "meters",
    "sessions",
    "analysis",
    "imports",
    "pictures",
    "battery",
    "lab",
    "fleet",
]
_MOST_METER_TOOLS = 8


def tools_of(module: str) -> list[Tool]:
    return [
        value
        for value in vars(import_module(f"ampdiff.operations.{module}")).values()
        if isinstance(value, Tool)
    ]


def built_in_tools() -> list[Tool]:
    return [tool for module in _MODULES for tool in tools_of(module)]


def every_tool() -> list[Tool]:
    """With the file tools, which are offered only on request."""
    return [*built_in_tools(), *tools_of("files")]


def meter_tools(project: Project) -> list[Tool]:
    """A tool for each of a few meters: a name in the tool cannot be left out or mistaken, as an argument can."""
    meters = project.config.meters
    if not 2 <= len(meters) <= _MOST_METER_TOOLS:
        return []
    return [_meter_tool(name, meter.settings.description) for name, meter in meters.items()]


def _meter_tool(name: str, measures: str) -> Tool:
    def read(project: Project) -> Result:
        return readings.read_now(project, name)

    description = (
        f"Read {f'{measures}, which is ' * bool(measures)}the meter {name}, at this instant: current (A), voltage (V)"
        " and power (W). For an average or sleep current use read_power_stats."
    )
    return Tool(f"read_power_{name}", description, read, Effect.READ)
