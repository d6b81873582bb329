"""A checkout of our own, so that the user's files, index and stash are never touched."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ampdiff.core.errors import InputError
from ampdiff.lab.relocation import relocate
from ampdiff.lab.west import workspace_to_mirror
from ampdiff.project.checkout.copies import copy_files
from ampdiff.project.checkout.git import git, run_git, top_folder
from ampdiff.project.checkout.provenance import meter_files
from ampdiff.project.checkout.runnable import SCRIPT_SUFFIXES
from ampdiff.project.project import Project
from ampdiff.project.settings.device import DeviceSettings

_TIMEOUT_S = 1800
_FOLDER = "checkout"


def _quietly(folder: Path, *arguments: str) -> str:
    """Without the user's hooks, which are meant for the user's own checkout."""
    settings = ("-c", f"core.hooksPath={os.devnull}", "-c", "submodule.recurse=false")
    return run_git(folder, *settings, *arguments, timeout_s=_TIMEOUT_S)


class Worktree:
    def __init__(self, project: Project, device: DeviceSettings, oldest: str) -> None:
        """`oldest` is the first of the commits that it will hold."""
        self._project, self._device, self._oldest = project, device, oldest
        self._top = top_folder(project.root)
        self._workspace = workspace_to_mirror(project.root, self._top, device)
        # Inside the project, since tools such as west look upwards for their workspace.
        self._home = project.make_data_folder() / _FOLDER
        # The name is kept, since an Arduino sketch must have its folder's, and a manifest has its place.
        above = self._top.parent
        if self._workspace and above.is_relative_to(self._workspace.folder):
            above = self._workspace.folder
        self._above = above
        self._checkout = self._mirrored(self._top)
        #: It stands for the project's own folder.
        self.folder = self._mirrored(project.root)
        self._variables: dict[str, str] = {}

    @property
    def follows_manifest(self) -> bool:
        """Whether west reads each commit's own manifest."""
        return self._workspace is not None

    def _mirrored(self, path: Path) -> Path:
        return self._home / path.relative_to(self._above)

    def switch(self, commit: str) -> None:
        """Nothing of the last build stays, since a generated file can hide a change to what it came from."""
        if not self._checkout.exists():
            _quietly(self._top, "worktree", "add", "--force", "--detach", str(self._checkout), commit)
        _quietly(self._checkout, "checkout", "--force", "--detach", commit)
        _update_submodules(self._checkout, self._top)
        copy_files(self._project.root, self._device.copied, self.folder)
        if self._workspace:
            mirror = self._mirrored(self._workspace.folder)
            self._variables = self._workspace.mirror(mirror, os.environ | self._device.env)

    def variables(self) -> dict[str, str]:
        """Give `env`, as it applies here."""
        return {name: self.relocated(value) for name, value in self._device.env.items()} | self._variables

    def relocated(self, text: str) -> str:
        """Give an argument as it applies here. Ask just before its command runs, when its inputs have been made."""
        return relocate(text, self._top, self._checkout, self._moves)

    def _moves(self, inner: Path) -> bool:
        """Sources and what is made of them belong to the commit. Tools and the bench's own files do not."""
        own = self._top / inner
        if own.is_relative_to(self._home.parent) or own in self._meter_files():
            return False
        is_script = own.is_file() and (own.suffix in SCRIPT_SUFFIXES or _has_shebang(own))
        if is_script and self._is_listed(inner, "ls-files"):
            # All commits use their own, or none does.
            return self._is_listed(inner, "ls-tree", self._oldest)
        image = self._device.image
        holds_image = image is not None and (self._project.root / image).is_relative_to(own)
        return holds_image or (self._checkout / inner).exists() or self._is_listed(inner, "ls-files")

    def _is_listed(self, inner: Path, *listing: str) -> bool:
        return bool(git(self._top, "--literal-pathspecs", *listing, "--", inner.as_posix()))

    def _meter_files(self) -> set[Path]:
        return {self._project.root / name for name in meter_files(self._project)}


def _has_shebang(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(2) == b"#!"
    return False


def remove_checkout(project: Project) -> None:
    """The caller has the device, so no other job is using it."""
    home = project.data_folder / _FOLDER
    if not home.exists():
        return
    with suppress(InputError):
        top = top_folder(project.root)
        for line in _quietly(top, "worktree", "list", "--porcelain").splitlines():
            folder = Path(line.removeprefix("worktree "))
            if line.startswith("worktree ") and folder.is_relative_to(home.resolve()):
                _quietly(top, "worktree", "remove", "--force", "--force", str(folder))
    shutil.rmtree(home, onerror=_remove_read_only)


def _remove_read_only(remove: Callable[[str], object], path: str, error: object) -> None:
    """Windows does not delete the read-only files of a clone, such as those that west makes."""
    with suppress(OSError, TypeError):
        if not Path(path).is_symlink():
            Path(path).chmod(stat.S_IRWXU)
            remove(path)


@contextmanager
def separate_checkout(project: Project, device: DeviceSettings, oldest: str) -> Iterator[Worktree]:
    remove_checkout(project)  # what a killed job left
    try:
        yield Worktree(project, device, oldest)
    finally:
        remove_checkout(project)


def _update_submodules(folder: Path, original: Path) -> None:
    """Each is cloned from the user's own copy where there is one, which needs no network and has unpushed commits."""
    _quietly(folder, "clean", "-ffdxq")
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
