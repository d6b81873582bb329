"""A session's `session.json`: what it holds, and what can be saved of a damaged one."""

import json
import re
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from types import NoneType
from typing import Any

from ampdiff.core.files import known_fields, write_atomically
from ampdiff.core.version import __version__
from ampdiff.store.database import DATABASE
from ampdiff.system.files import read_replaceable

FORMAT_VERSION = 1
MANIFEST = "session.json"
#: Why a session of a later format cannot be read.
NEWER = "stored by a newer ampdiff: upgrade to read it"

_TEXT, _NUMBER, _FLAG = (str, NoneType), (int, float, NoneType), (bool, NoneType)
_TYPES: dict[str, tuple[type, ...]] = {
    "name": _TEXT,
    "started_at": _NUMBER,
    "planned_s": _NUMBER,
    "waits_for": _TEXT,
    "stops_on": _TEXT,
    "provenance": (dict,),
    "source": (dict, NoneType),
    "warnings": (list,),
    "created_at": (int, float),
    "ampdiff_version": (str,),
}
_PROVENANCE_TYPES = dict.fromkeys(
    ("commit", "changes", "image", "mode", "job", "purpose", "board", "batch"), _TEXT
) | dict.fromkeys(("dirty", "verified", "head_moved"), _FLAG)
#: The year 5000, in Unix time. Dates end not long after.
_LATEST_S = 1e11


@dataclass(frozen=True, kw_only=True)
class Rail:
    """One meter's part in a session. Its stream is in the folder of the same name."""

    name: str
    driver: str | None = None
    description: str = ""
    fed_by: str | None = None
    #: The recorder's folder name, through which a client reaches a running session.
    device: str | None = None
    #: The names that its digital lines had, such as {"D1": "tx"}.
    digital: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """What is known about a session apart from its samples."""

    rails: list[Rail]
    name: str | None = None
    #: Unix time of the session's time zero, if known.
    started_at: float | None = None
    planned_s: float | None = None
    #: The condition on which it is to start, until that is met.
    waits_for: str | None = None
    stops_on: str | None = None
    #: Commit, dirty state, mode and the like, as JSON values.
    provenance: dict[str, Any] = field(default_factory=dict)
    #: For an imported file: its path, and how it was read.
    source: dict[str, Any] | None = None
    warnings: list[str] = field(default_factory=list)
    created_at: float = field(default_factory=time.time)
    ampdiff_version: str = __version__

    def save(self, folder: Path) -> None:
        stored = {"format": FORMAT_VERSION} | asdict(self)
        write_atomically(folder / MANIFEST, json.dumps(stored, indent=1, ensure_ascii=False))


def read_manifest(folder: Path) -> tuple[Manifest, str | None]:
    """The manifest, or as much of it as is sound, and then what is wrong with it."""
    stored, damage = _read_table(folder / MANIFEST)
    version = stored.get("format")
    sound = {key: stored[key] for key in _TYPES if key in stored and _is_sound(key, stored[key])}
    if isinstance(version, int) and version > FORMAT_VERSION:
        # Only what finds it in a list is taken: the rest may have changed its meaning.
        created_at = sound.get("created_at") or made_at(folder)
        return Manifest(rails=[], name=sound.get("name"), created_at=created_at), NEWER
    wrong = [key for key in _TYPES if key in stored and key not in sound]
    if not isinstance(version, int):
        wrong.append("format")
    if (rails := _rails(stored.get("rails"))) is None:
        wrong.append("rails")
        rails = _only_rail(folder)
    if damage is None and not wrong:
        return Manifest(rails=rails, **sound), None
    damage = damage or f"{MANIFEST} has a wrong {' and '.join(wrong)}"
    warning = f"This session is damaged: {damage}. Its name, commit, mode or warnings may be missing."
    sound["warnings"] = [warning, *sound.get("warnings", ())]
    sound.setdefault("created_at", sound.get("started_at") or made_at(folder))
    return Manifest(rails=rails, **sound), damage


def made_at(folder: Path) -> float:
    """A recorded session's id starts with its local time."""
    with suppress(ValueError, OverflowError):
        return time.mktime(time.strptime(folder.name[:15], "%Y%m%d-%H%M%S"))
    with suppress(OSError):
        return folder.lstat().st_mtime
    return 0.0


def _read_table(path: Path) -> tuple[dict[str, Any], str | None]:
    try:
        text = read_replaceable(path).decode("utf-8-sig", errors="replace")
    except FileNotFoundError:
        return {}, f"it has no {MANIFEST}"
    except OSError as error:
        return {}, f"{MANIFEST} cannot be read ({error.strerror})"
    with suppress(ValueError, RecursionError):
        if isinstance(stored := json.loads(text), dict):
            return stored, None
    return _whole_entries(text), f"{MANIFEST} is cut short or garbled"


def _whole_entries(text: str) -> dict[str, Any]:
    """The entries before the damage. As `save` indents them, each starts a line with one space."""
    for entry in reversed(list(re.finditer(r',\s*\n "', text))):
        with suppress(ValueError, RecursionError):
            if isinstance(stored := json.loads(text[: entry.start()] + "}"), dict):
                return stored
    return {}


def _is_sound(key: str, value: Any) -> bool:
    if type(value) not in _TYPES[key]:
        return False
    if key == "provenance":
        return all(isinstance(value.get(name), kinds) for name, kinds in _PROVENANCE_TYPES.items())
    if key == "warnings":
        return all(isinstance(warning, str) for warning in value)
    return not isinstance(value, int | float) or abs(value) < _LATEST_S


def _rails(stored: Any) -> list[Rail] | None:
    try:
        rails = [Rail(**known_fields(Rail, rail)) for rail in stored]
    except (TypeError, AttributeError):
        return None
    is_sound = isinstance(stored, list) and all(
        _is_folder_name(rail.name)
        and (rail.device is None or _is_folder_name(rail.device))
        and all(isinstance(text, _TEXT) for text in (rail.driver, rail.description, rail.fed_by))
        and isinstance(rail.digital, dict)
        and all(isinstance(name, str) for name in rail.digital.values())
        for rail in rails
    )
    return rails if is_sound else None


def _is_folder_name(name: object) -> bool:
    """One that cannot lead out of the session."""
    return isinstance(name, str) and name not in ("", ".", "..") and not re.search(r"[/\\:\0]", name)


def _only_rail(folder: Path) -> list[Rail]:
    """Several cannot be added up without knowing which feeds which, so none of them is used."""
    names = [database.parent.name for database in folder.glob(f"*/{DATABASE}")]
    return [Rail(name=names[0])] if len(names) == 1 else []
