"""The Python API. Its methods come from the declarations, and `bench.pyi` shows them to editors."""

import inspect
import os
from collections.abc import Callable
from typing import Any

from ampdiff.core.result import Result
from ampdiff.operations import analysis
from ampdiff.operations.catalog import built_in_operations
from ampdiff.operations.declare import Operation
from ampdiff.operations.dispatcher import Dispatcher
from ampdiff.operations.parameters import parameters_of
from ampdiff.project.context import SCRIPT
from ampdiff.project.project import Project


class Bench:
    """The meters and sessions of one `ampdiff.toml`.

    Each method returns a `Result` whose `data` has the keys of the matching tool, or raises `AmpdiffError`.
    """

    def __init__(self, config: str | os.PathLike[str] | None = None) -> None:
        """Without `config`: the nearest `ampdiff.toml` from the working folder up, else the user's own."""
        self._dispatcher = Dispatcher(Project(config), SCRIPT)


def _signature(operation: Operation) -> inspect.Signature:
    parameters = []
    for each in parameters_of(operation, "method").values():
        kind = (
            inspect.Parameter.POSITIONAL_OR_KEYWORD if each.is_positional else inspect.Parameter.KEYWORD_ONLY
        )
        parameters.append(inspect.Parameter(each.name, kind, default=each.default))
    return inspect.Signature(parameters)


def _run(bench: Bench, operation: Operation, arguments: dict[str, Any]) -> Result:
    envelope = bench._dispatcher.perform(operation, "method", arguments)
    if envelope.exception:
        raise envelope.exception
    return envelope.reply.as_result()


def _named(
    function: Callable[..., Result], operation: Operation, signature: inspect.Signature
) -> Callable[..., Result]:
    function.__name__ = function.__qualname__ = str(operation.method)
    function.__doc__ = operation.help
    vars(function)["__signature__"] = signature
    return function


def _as_method(operation: Operation) -> Callable[..., Result]:
    signature = _signature(operation)

    def method(self: Bench, /, *given: Any, **named: Any) -> Result:
        return _run(self, operation, signature.bind(*given, **named).arguments)

    self = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    return _named(method, operation, signature.replace(parameters=[self, *signature.parameters.values()]))


def _as_function(operation: Operation) -> Callable[..., Result]:
    signature = _signature(operation)

    def function(*given: Any, **named: Any) -> Result:
        return _run(Bench(), operation, signature.bind(*given, **named).arguments)

    return _named(function, operation, signature)


for _operation in built_in_operations():
    if _operation.method:
        setattr(Bench, _operation.method, _as_method(_operation))

analyze = _as_function(analysis.analyze)
compare = _as_function(analysis.compare)
