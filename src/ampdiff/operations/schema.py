"""A tool's parameters as a validator, and as the flat JSON Schema that every host and model accepts."""

import inspect
from collections.abc import Mapping
from functools import cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.fields import FieldInfo

from ampdiff.core.errors import InputError
from ampdiff.core.tables import problems
from ampdiff.operations.declare import RARE, Choices, Tool
from ampdiff.project.project import Project, unknown_name

_TYPES = {str: "string", float: "number", int: "integer", bool: "boolean"}
_BOUNDS = {"ge": "minimum", "le": "maximum", "max_length": "maxLength"}
_DESCRIBED_CHOICES = 8
_STRICT = ConfigDict(extra="forbid", allow_inf_nan=False, str_max_length=1_000_000)


class Parameter:
    def __init__(self, name: str, hint: Any, default: Any, project: Project | None) -> None:
        self.name, self.hint, self.default = name, hint, default
        kind, *notes = get_args(hint) if get_origin(hint) is Annotated else (hint,)
        if get_origin(kind) in (Union, UnionType):
            (kind,) = (option for option in get_args(kind) if option is not NoneType)
        self.is_list = get_origin(kind) is list
        self.kind = get_args(kind)[0] if self.is_list else kind
        self._limits = [limit for note in notes if isinstance(note, FieldInfo) for limit in note.metadata]
        texts = [note.description if isinstance(note, FieldInfo) else note for note in notes]
        self.description = next((text for text in texts if isinstance(text, str)), "")
        source = next((note for note in notes if isinstance(note, Choices)), None)
        self.choices: Mapping[str, str] = source.of(project) if source and project else {}
        self.is_rare = any(note is RARE for note in notes)
        #: An option among names, where the project has none.
        self.is_pointless = bool(source and project and not self.choices and not self.required)
        if not self.description or not (self.kind in _TYPES or get_origin(self.kind) is Literal):
            raise TypeError(
                f"Declare the parameter {name!r} as Annotated[type, 'what it means'], where the type is str, int,"
                " float, bool, a Literal, or a list of one of those."
            )

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty

    def schema(self) -> dict[str, Any]:
        options = list(self.choices or get_args(self.kind))
        schema: dict[str, Any] = {"type": _TYPES[type(options[0]) if options else self.kind]}
        schema |= {"enum": options} if options else {}
        if self.is_list:
            schema = {"type": "array", "items": schema}
        for limit in self._limits:
            for bound, keyword in _BOUNDS.items():
                if (value := getattr(limit, bound, None)) is not None:
                    schema["maxItems" if self.is_list else keyword] = value
        meanings = [f"{name}: {meaning}" for name, meaning in self.choices.items() if meaning]
        described = meanings if len(meanings) <= _DESCRIBED_CHOICES else []
        return schema | {"description": ". ".join(filter(None, [self.description, "; ".join(described)]))}

    def check(self, value: Any) -> Any:
        """What a type alone lets through."""
        if self.is_list and isinstance(value, str):
            value = [value]  # small models often drop the brackets around one item
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, bool) and self.kind is not bool:
                raise InputError(
                    f"{self.name} cannot be true or false.", hint=self.description, code="bad_arguments"
                )
            if self.choices and isinstance(item, str) and item not in self.choices:
                raise unknown_name(self.name.removesuffix("s"), item, self.choices)
        return value


def _object_schema(parameters: list[Parameter]) -> dict[str, Any]:
    required = [parameter.name for parameter in parameters if parameter.required]
    properties = {parameter.name: parameter.schema() for parameter in parameters}
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


class Signature:
    """With no `project`, as while its configuration is broken, names are not narrowed to its choices."""

    def __init__(self, tool: Tool, project: Project | None) -> None:
        self.tool = tool
        hints = get_type_hints(tool.function, include_extras=True)
        declared = inspect.signature(tool.function).parameters
        self.project_parameter = next((name for name in declared if hints.get(name) is Project), None)
        self.parameters = {
            name: Parameter(name, hints.get(name), parameter.default, project)
            for name, parameter in declared.items()
            if name != self.project_parameter
        }

    @cached_property
    def schema(self) -> dict[str, Any]:
        return _object_schema([p for p in self.parameters.values() if not p.is_pointless])

    @property
    def essential_schema(self) -> dict[str, Any]:
        return _object_schema([p for p in self.parameters.values() if not (p.is_pointless or p.is_rare)])

    @cached_property
    def _model(self) -> type[BaseModel]:
        # Aliases let a parameter have any name, also one that pydantic's models use themselves.
        fields: dict[str, Any] = {
            f"p{index}": (p.hint, Field(alias=name) if p.required else Field(p.default, alias=name))
            for index, (name, p) in enumerate(self.parameters.items())
        }
        return create_model(self.tool.name, __config__=_STRICT, **fields)

    def validate(self, arguments: Any) -> dict[str, Any]:
        usage = f"{self.tool.name} takes: {', '.join(self.parameters) or 'no arguments'}."
        if not isinstance(arguments, Mapping):
            raise InputError("The arguments are not a JSON object.", hint=usage, code="bad_arguments")
        # Null is how many models leave an optional argument out.
        given = {
            name: parameter.check(value) if parameter else value
            for name, value in arguments.items()
            if (parameter := self.parameters.get(name)) is None or value is not None
        }
        try:
            return self._model.model_validate(given).model_dump(by_alias=True)
        except ValidationError as error:
            message = problems(error, list(self.parameters), "argument")
            raise InputError(message, hint=usage, code="bad_arguments") from None
