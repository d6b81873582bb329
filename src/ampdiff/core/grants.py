"""What a project's file asks to be let do, and the record, outside the project, of what a person agreed to."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ampdiff.core.errors import DeniedError
from ampdiff.core.files import digest, user_folder, write_atomically
from ampdiff.system.files import read_replaceable

#: Seals that hold for this process and those that it starts, such as a job and its recorders.
_FOR_THIS_RUN = "AMPDIFF_RUN_GRANTS"


@dataclass(frozen=True)
class Grant:
    """One part of a configuration that takes effect only once it is trusted."""

    config_path: Path
    #: Where it is, such as `[meters.main]`.
    table: str
    #: What it does, as the end of a sentence that starts with `table`.
    effect: str
    #: The keys that decide it, as JSON values. A change to any of them ends the trust.
    keys: Mapping[str, Any]

    @property
    def seal(self) -> str:
        terms = [str(self.config_path), self.table, self.keys]
        return hashlib.sha256(json.dumps(terms, sort_keys=True).encode()).hexdigest()


class UntrustedError(DeniedError):
    default_code = "untrusted"

    def __init__(self, grant: Grant) -> None:
        command = f'`ampdiff trust --config "{grant.config_path}"`'
        super().__init__(
            f"This project is not trusted, or has changed since it was: {grant.table} {grant.effect}.",
            hint=f"To see what it asks for and agree, run {command}; with no terminal, add --yes.",
            model_hint=f"Only the user can agree to that, by running {command} in a terminal.",
        )


def _record(config_path: Path) -> Path:
    return user_folder() / "trusted" / f"{digest(str(config_path))}.json"


def _recorded_seals(config_path: Path) -> set[str]:
    try:
        return set(json.loads(read_replaceable(_record(config_path)))["seals"])
    except (OSError, ValueError, KeyError, TypeError):
        return set()


def is_recorded(grant: Grant) -> bool:
    """The user's own configuration came from no stranger, and needs no record."""
    is_personal = grant.config_path.parent == user_folder().resolve()
    return is_personal or grant.seal in _recorded_seals(grant.config_path)


def is_trusted(grant: Grant) -> bool:
    return grant.seal in os.environ.get(_FOR_THIS_RUN, "").split() or is_recorded(grant)


def record_trust(config_path: Path, grants: Sequence[Grant]) -> None:
    """Trust exactly these from now on."""
    if grants:
        record = {"format": 1, "project": str(config_path), "seals": [grant.seal for grant in grants]}
        write_atomically(_record(config_path), json.dumps(record, indent=1))
    else:
        _record(config_path).unlink(missing_ok=True)


def trust_for_this_run(grants: Iterable[Grant]) -> None:
    seals = {*os.environ.get(_FOR_THIS_RUN, "").split(), *(grant.seal for grant in grants)}
    if seals:
        os.environ[_FOR_THIS_RUN] = " ".join(sorted(seals))
