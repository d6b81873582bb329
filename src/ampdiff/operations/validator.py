"""Checks arguments against their parameters' types and limits.

It uses pydantic's core alone, since loading pydantic itself would take a tenth of the time of a command on a file.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args

from pydantic_core import CoreConfig, SchemaValidator, core_schema

from ampdiff.operations.parameters import Parameter

_SCALARS = {str: "str", Path: "str", int: "int", float: "float", bool: "bool"}
_CONFIG = CoreConfig(allow_inf_nan=False, str_max_length=1_000_000)


def validator_of(parameters: Iterable[Parameter]) -> SchemaValidator:
    fields = {each.name: core_schema.typed_dict_field(_with_default(each)) for each in parameters}
    return SchemaValidator(core_schema.typed_dict_schema(fields, extra_behavior="forbid", config=_CONFIG))


def _with_default(parameter: Parameter) -> Any:
    value = _value(parameter)
    if parameter.required:
        return value
    return core_schema.with_default_schema(core_schema.nullable_schema(value), default=parameter.default)


def _value(parameter: Parameter) -> Any:
    if not parameter.is_list:
        return _item(parameter.kind, parameter.limits)
    return {"type": "list", "items_schema": _item(parameter.kind, {}), **parameter.limits}


def _item(kind: Any, limits: dict[str, Any]) -> Any:
    if options := get_args(kind):
        return core_schema.literal_schema(list(options))
    scalar: Any = {"type": _SCALARS[kind], **limits}
    return core_schema.no_info_after_validator_function(Path, scalar) if kind is Path else scalar
