"""Checks that the commands under `[device]` can start. None of them is run."""

from collections.abc import Iterator
from pathlib import Path

from ampdiff.core.errors import AmpdiffError, InputError
from ampdiff.project.checkout.commands import why_it_cannot_start
from ampdiff.project.checkout.copies import files_to_copy
from ampdiff.project.project import Project

_ON_THE_PATH = "Install it, use a terminal that has it on the PATH, or give its full path in ampdiff.toml."
_IN_THE_PROJECT = "Check its path, which starts at the folder of ampdiff.toml, and that it may be run."


def command_faults(project: Project) -> Iterator[tuple[str, AmpdiffError | None]]:
    """Give each key that is set, with what is wrong with it."""
    device = project.config.settings.device
    for key, steps in device.commands.items():
        faults = (_fault(project, key, number, step) for number, step in enumerate(steps))
        yield key, next(filter(None, faults), None)
    if device.copied:
        try:
            files_to_copy(project.root, device.copied)
        except AmpdiffError as error:
            yield "copy", error
        else:
            yield "copy", None


def _fault(project: Project, key: str, number: int, step: list[str]) -> InputError | None:
    device = project.config.settings.device
    cause = why_it_cannot_start(step, folder=project.root, env=device.env)
    if cause is None:
        return None
    program = Path(step[0])
    has_folder = program.name != step[0]
    # A build may make the program, in a folder that is not there yet.
    follows_build = bool(device.build) and (key == "flash" or (key == "build" and number > 0))
    if follows_build and has_folder and not program.anchor and not (project.root / program.parent).exists():
        return None
    hint = _IN_THE_PROJECT if has_folder else _ON_THE_PATH
    return InputError(f"{step[0]} cannot be started: {cause}.", hint=hint, code="cannot_start")
