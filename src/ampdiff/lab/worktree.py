"""A checkout of our own, so that the user's files, index and stash are never touched."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ampdiff.core.errors import InputError
from ampdiff.project.checkout.git import git, is_repository, run_git, top_folder
from ampdiff.project.project import Project

_TIMEOUT_S = 1800
_FOLDER = "checkout"


def _quietly(folder: Path, *arguments: str) -> str:
    """Without the user's hooks, which are meant for the user's own checkout."""
    settings = ("-c", f"core.hooksPath={os.devnull}", "-c", "submodule.recurse=false")
    return run_git(folder, *settings, *arguments, timeout_s=_TIMEOUT_S)


class Worktree:
    def __init__(self, project: Project) -> None:
        self._top = top_folder(project.root)
        self._inner = project.root.relative_to(self._top)
        # Inside the project, since tools such as west look upwards for their workspace.
        self._folder = project.make_data_folder() / _FOLDER

    def switch(self, commit: str) -> Path:
        """Returns the folder that stands for the project's own. Ignored files stay, so builds are incremental."""
        if not self._folder.exists():
            _quietly(self._top, "worktree", "add", "--force", "--detach", str(self._folder), commit)
        _quietly(self._folder, "checkout", "--force", "--detach", commit)
        _update_submodules(self._folder, self._top)
        return self._folder / self._inner

    def remove(self) -> None:
        with suppress(InputError):
            _quietly(self._top, "worktree", "remove", "--force", "--force", str(self._folder))
        shutil.rmtree(self._folder, ignore_errors=True)


def remove_left_checkout(project: Project) -> None:
    """Remove what a killed job left. The caller has the device, so no job is using it."""
    if (project.data_folder / _FOLDER).exists() and is_repository(project.root):
        Worktree(project).remove()


@contextmanager
def separate_checkout(project: Project) -> Iterator[Worktree]:
    worktree = Worktree(project)
    worktree.remove()  # what a killed job left
    try:
        yield worktree
    finally:
        worktree.remove()


def _update_submodules(folder: Path, original: Path) -> None:
    """Each is cloned from the user's own copy where there is one, which needs no network and has unpushed commits."""
    _quietly(folder, "clean", "-ffdq")
    for name, path in _submodules(folder).items():
        update = ("submodule", "update", "--force", "--checkout")
        if (original / path / ".git").exists():
            source = [f"submodule.{name}.url={original / path}", f"submodule.{name}.active=true"]
            settings = [
                part for setting in [*source, "protocol.file.allow=always"] for part in ("-c", setting)
            ]
            _quietly(folder, *settings, *update, "--", path)
        else:
            _quietly(folder, *update, "--init", "--", path)
        _update_submodules(folder / path, original / path)


def _submodules(folder: Path) -> dict[str, str]:
    """Paths by name. An entry that the commit does not hold is left out."""
    if not (folder / ".gitmodules").exists():
        return {}
    entries = git(folder, "config", "--file", ".gitmodules", "--list", "-z").split("\0")
    pairs = [entry.partition("\n")[::2] for entry in entries]
    return {
        key.removeprefix("submodule.").removesuffix(".path"): path
        for key, path in pairs
        if key.endswith(".path") and git(folder, "ls-files", "--stage", "--", path).startswith("160000")
    }
