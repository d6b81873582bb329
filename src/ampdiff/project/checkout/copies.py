"""`[device] copy`: the ignored files, such as secrets, that a separate checkout needs from the user's own."""

import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from ampdiff.core.errors import DeniedError, InputError

#: A build has no use for these, and the first holds the very checkout that is being filled.
_NEVER_COPIED = {".ampdiff", ".git"}


def files_to_copy(root: Path, names: Iterable[str]) -> list[Path]:
    """List them relative to `root`, with folders opened. Raises unless all are there, and inside the project."""
    return [file for name in names for file in _files(root, Path(name), ())]


def _files(root: Path, name: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    real = Path(os.path.realpath(root / name))
    if not real.is_relative_to(root):
        raise DeniedError(
            f"`copy` names {name.as_posix()}, which leads outside the project.",
            hint="Put the file itself in the project, or give its full path to the build.",
            code="outside_project",
        )
    parts = {part.casefold() for part in real.relative_to(root).parts}
    if real == root or real in above or parts & _NEVER_COPIED:
        raise InputError(
            f"`copy` names {name.as_posix()}, which leads to a folder above it, or to git's or ampdiff's own data.",
            hint="List only the ignored files that the build needs.",
            code="bad_config",
        )
    if real.is_file():
        yield name
    elif real.is_dir():
        for entry in sorted(real.iterdir()):
            if entry.name.casefold() not in _NEVER_COPIED:
                yield from _files(root, name / entry.name, (*above, real))
    else:
        raise InputError(
            f"`copy` names {name.as_posix()}, and the project has no such file.",
            hint="Make it, or correct `copy` under [device] in ampdiff.toml.",
            code="bad_config",
        )


def copy_files(root: Path, names: Iterable[str], folder: Path) -> None:
    """Fill a clean checkout. A file that its commit holds stays, since it may be what that commit changed."""
    for name in files_to_copy(root, names):
        target = folder / name
        if target.exists():
            continue
        if not Path(os.path.realpath(target)).is_relative_to(os.path.realpath(folder)):
            raise InputError(f"In this commit, a link leads {name.as_posix()} out of the project.")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(root / name, target)
        except OSError as error:
            raise InputError(f"{name.as_posix()} could not be copied: {error.strerror}.") from error
