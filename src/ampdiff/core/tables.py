"""Reads TOML, and says in a user's terms what is wrong with a table of settings."""

import difflib
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, ValidationError

from ampdiff.core.errors import InputError

Model = TypeVar("Model", bound=BaseModel)
_MOST_BYTES = 1_000_000


class Section(BaseModel):
    """A table of the configuration, at any depth."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ValueError("it is larger than 1 MB")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except tomllib.TOMLDecodeError as error:
        hint = "Correct that line. Text needs quotes, and a Windows path single ones."
        raise InputError(f"{path} cannot be read as TOML: {error}.", hint=hint, code="bad_config") from error
    except (OSError, ValueError, RecursionError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        hint = "Check the path, and that the file is TOML saved as UTF-8."
        raise InputError(f"{path} cannot be read: {cause}.", hint=hint, code="bad_config") from error


def checked_url(url: str, schemes: Collection[str], secret_keys: str, *, query: bool = False) -> str:
    """For a validator. An address appears in errors and logs, so its secrets belong in `secret_keys`."""
    if "@" in url.partition("?")[0] or ("?" in url and not query):
        raise ValueError(f"url must hold no credentials{'' if query else ' or query'}: use {secret_keys}")
    parts = urlsplit(url.strip())
    if parts.scheme not in schemes or not parts.hostname or parts.port == 0 or len(url.split()) > 1:
        raise ValueError(f"url must be {' or '.join(f'{name}://HOST:PORT' for name in schemes)}")
    return parts.geturl()


def problems(error: ValidationError, known: list[str], noun: str, prefix: str = "") -> str:
    """One sentence for each fault. Values are left out, since one may be a secret."""
    sentences = []
    for fault in error.errors()[:5]:
        where = ".".join([*filter(None, [prefix]), *(str(part)[:60] for part in fault["loc"])])
        if fault["type"] == "extra_forbidden":
            near = (
                difflib.get_close_matches(str(fault["loc"][-1]), known, 1) if len(fault["loc"]) == 1 else []
            )
            sentences.append(
                f"Unknown {noun} '{where}'" + (f" (did you mean '{near[0]}'?)." if near else ".")
            )
        elif fault["type"] == "missing":
            sentences.append(f"The {noun} '{where}' is missing.")
        else:
            sentences.append(
                f"{where}: {fault['msg'].removeprefix('Value error, ').rstrip('.')}.".lstrip(": ")
            )
    return " ".join(sentences)


def validate_table(model: type[Model], table: Any, path: Path, prefix: str = "") -> Model:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        message = f"{path}: {problems(error, list(model.model_fields), 'key', prefix)}"
        raise InputError(message, hint="Correct the file, then try again.", code="bad_config") from None
