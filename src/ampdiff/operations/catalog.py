"""Every operation that ampdiff has."""

from importlib import import_module
from typing import TYPE_CHECKING

from ampdiff.operations.declare import Effect, Operation
from ampdiff.operations.meters import read_now
from ampdiff.project.context import Context

if TYPE_CHECKING:
    from ampdiff.project.project import Project

#: Modules of this package, in the order in which their tools and commands are listed.
_MODULES = ("setup", "meters", "sessions", "analysis", "files", "lab", "jobs", "fleet")
#: MCP hosts have file tools of their own, so these are offered only on request.
_ON_REQUEST = "project_files"
_MOST_METER_TOOLS = 8


def operations_of(module: str) -> list[Operation]:
    declared = vars(import_module(f"ampdiff.operations.{module}")).values()
    return [value for value in declared if isinstance(value, Operation)]


def built_in_operations() -> list[Operation]:
    return [operation for module in _MODULES for operation in operations_of(module)]


def built_in_tools() -> list[Operation]:
    return [operation for operation in built_in_operations() if operation.tool]


def file_tools() -> list[Operation]:
    return operations_of(_ON_REQUEST)


def every_tool() -> list[Operation]:
    return [*built_in_tools(), *file_tools()]


def meter_tools(project: "Project") -> list[Operation]:
    """Give each of a few meters a tool: a name in the tool cannot be left out or mistaken, as an argument can."""
    meters = project.config.meters
    if not 2 <= len(meters) <= _MOST_METER_TOOLS:
        return []
    return [_meter_tool(name, meter.settings.description) for name, meter in meters.items()]


def _meter_tool(name: str, measures: str) -> Operation:
    def read(context: Context) -> object:
        return read_now.function(context, name)

    subject = f"{measures}, which is the meter {name}" if measures else f"the meter {name}"
    description = (
        f"Read {subject}, at this instant: current (A), voltage (V) and power (W)."
        " For an average or sleep current use read_power_stats."
    )
    return Operation(function=read, effect=Effect.READ, tool=f"read_power_{name}", for_models=description)
