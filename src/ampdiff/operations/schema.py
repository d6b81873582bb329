"""An operation's parameters as a validator, and as the flat JSON Schema that every host and model accepts."""

import copy
import inspect
import math
import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

from pydantic_core import SchemaValidator, ValidationError

from ampdiff.core.errors import InputError
from ampdiff.core.units import parse_duration
from ampdiff.operations.declare import Operation
from ampdiff.operations.parameters import (
    DURATION,
    OPEN_ENDED,
    PAIRS,
    RARE,
    Choices,
    Interface,
    Parameter,
    context_parameter,
    parameters_of,
)
from ampdiff.operations.validator import validator_of
from ampdiff.project.names import unknown_name
from ampdiff.project.project import Project

_TYPES = {str: "string", Path: "string", float: "number", int: "integer", bool: "boolean"}
_BOUNDS = {"ge": "minimum", "le": "maximum", "max_length": "maxLength"}
#: Beyond this many, choices are named without their meanings.
_DESCRIBED_CHOICES = 8


class Signature:
    """With no `project`, as while its configuration is broken, names are not narrowed to its choices."""

    def __init__(self, operation: Operation, project: Project | None, interface: Interface = "tool") -> None:
        self.operation = operation
        self.parameters = parameters_of(operation, interface)
        self._interface = interface
        self._project = project

    @cached_property
    def context_parameter(self) -> str | None:
        return context_parameter(self.operation)

    @cached_property
    def _choices(self) -> dict[str, Mapping[str, str]]:
        sources = {name: parameter.mark(Choices) for name, parameter in self.parameters.items()}
        return {
            name: source.of(self._project) for name, source in sources.items() if source and self._project
        }

    def _is_pointless(self, parameter: Parameter) -> bool:
        """Say whether it is an option among names, where the project has none."""
        return self._choices.get(parameter.name) == {} and not parameter.required

    @cached_property
    def schema(self) -> dict[str, Any]:
        return self._object_schema(each for each in self.parameters.values() if not self._is_pointless(each))

    @property
    def essential_schema(self) -> dict[str, Any]:
        useful = (each for each in self.parameters.values() if not self._is_pointless(each))
        return self._object_schema(self._without_default_meter(each) for each in useful if not each.has(RARE))

    def _without_default_meter(self, parameter: Parameter) -> Parameter:
        """Require one of several meters, since a small model that is shown them all mixes up their figures."""
        if parameter.name != "meter" or parameter.required or len(self._choices.get("meter", {})) < 2:
            return parameter
        required = copy.copy(parameter)
        required.default = inspect.Parameter.empty
        required.description = "Which meter"
        return required

    def _object_schema(self, parameters: Iterable[Parameter]) -> dict[str, Any]:
        listed = list(parameters)
        schema = {"type": "object", "properties": {each.name: self._schema_of(each) for each in listed}}
        required = [each.name for each in listed if each.required]
        return schema | {"required": required} if required else schema

    def _schema_of(self, parameter: Parameter) -> dict[str, Any]:
        choices = self._choices.get(parameter.name, {})
        schema: dict[str, Any]
        if options := list(choices or get_args(parameter.kind)):
            schema = {"type": _TYPES[type(options[0])], "enum": options}
        else:
            schema = {"type": "string" if parameter.has(DURATION) else _TYPES[parameter.kind]}
        if parameter.is_list:
            schema = {"type": "array", "items": schema}
        for bound, keyword in _BOUNDS.items():
            if bound in parameter.limits:
                schema["maxItems" if parameter.is_list else keyword] = parameter.limits[bound]
        schema["description"] = parameter.description
        meanings = [f"{name}: {meaning}" for name, meaning in choices.items() if meaning]
        if 0 < len(meanings) <= _DESCRIBED_CHOICES:
            schema["description"] = f"{parameter.description}. {'; '.join(meanings)}"
        return schema

    @cached_property
    def _validator(self) -> SchemaValidator:
        return validator_of(self.parameters.values())

    def validate(self, arguments: Any) -> dict[str, Any]:
        usage = f"{self.operation.name} takes: {', '.join(self.parameters) or 'no arguments'}."
        if self._interface == "command":
            usage = f"See `ampdiff {self.operation.command} --help`."
        elif self._interface != "tool":
            usage = "Correct that, and try again."
        if not isinstance(arguments, Mapping):
            raise InputError("The arguments are not a JSON object.", hint=usage, code="bad_arguments")
        given = {}
        for name, value in arguments.items():
            if name not in self.parameters:
                given[name] = value
            # Null is how many models leave an optional argument out.
            elif value is not None:
                given[name] = self._prepared(self.parameters[name], value)
        try:
            return dict(self._validator.validate_python(given))
        except ValidationError as error:
            from ampdiff.core.tables import problems

            message = problems(error, list(self.parameters), "argument")
            raise InputError(message, hint=usage, code="bad_arguments") from None

    def _prepared(self, parameter: Parameter, value: Any) -> Any:
        if not parameter.is_list:
            return self._prepared_item(parameter, value)
        if parameter.has(PAIRS) and isinstance(value, Mapping):
            return [f"{key}={item}" for key, item in value.items()]
        # Scripts and small models often drop the brackets around one item.
        items = [value] if isinstance(value, str | Mapping) or not isinstance(value, Iterable) else value
        return [self._prepared_item(parameter, item) for item in items]

    def _prepared_item(self, parameter: Parameter, item: Any) -> Any:
        """Convert what a type alone would refuse, and refuse what it would let through."""
        if isinstance(item, bool) and parameter.kind is not bool:
            message = f"{parameter.name} cannot be true or false."
            raise InputError(message, hint=parameter.description, code="bad_arguments")
        if isinstance(item, os.PathLike) and parameter.kind in (str, Path):
            return os.fsdecode(item)
        if parameter.has(OPEN_ENDED) and isinstance(item, float) and item == math.inf:
            return None
        if isinstance(item, str) and parameter.has(DURATION):
            return parse_duration(item)
        choices = self._choices.get(parameter.name)
        if choices and isinstance(item, str) and item not in choices:
            raise unknown_name(parameter.name.removesuffix("s"), item, choices)
        return item
