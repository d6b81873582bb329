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
#: Otherwise a build's `git describe --dirty` reads every file, which would pass for compiling them.
_ASSUME_UNCHANGED = "core.ignoreStat=true"


def _quietly(folder: Path, *arguments: str) -> str:
    """Without the user's hooks, which are meant for the user's own checkout."""
    settings = (f"core.hooksPath={os.devnull}", "submodule.recurse=false", _ASSUME_UNCHANGED)
    options = [part for setting in settings for part in ("-c", setting)]
    return run_git(folder, *options, *arguments, timeout_s=_TIMEOUT_S)


class Worktree:
    def __init__(self, project: Project, device: DeviceSettings, oldest: str) -> None:
        """`oldest` is the first of the commits that it will hold."""
        self._project, self._device, self._oldest = project, device, oldest
        #: The top of the user's repository.
        self.top = top_folder(project.root)
        self._workspace = workspace_to_mirror(project.root, self.top, device)
        # Inside the project, since tools such as west look upwards for their workspace.
        self._home = project.make_data_folder() / _FOLDER
        # The name is kept, since an Arduino sketch must have its folder's, and a manifest has its place.
        above = self.top.parent
        if self._workspace and above.is_relative_to(self._workspace.folder):
            above = self._workspace.folder
        self._above = above
        #: It stands for `top`.
        self.checkout = self._mirrored(self.top)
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
        if not self.checkout.exists():
            adding = ("worktree", "add", "--force", "--detach", "--no-checkout")
            _quietly(self.top, *adding, str(self.checkout), commit)
        _forget_files(self.checkout)
        _quietly(self.checkout, "checkout", "--force", "--detach", commit)
        _update_submodules(self.checkout, self.top)
        copy_files(self._project.root, self._device.copied, self.folder)
        if self._workspace:
            mirror = self._mirrored(self._workspace.folder)
            self._variables = self._workspace.mirror(mirror, os.environ | self._device.env)

    def variables(self) -> dict[str, str]:
        """Give `env`, as it applies here."""
        return {name: self.relocated(value) for name, value in self._device.env.items()} | self._variables

    def relocated(self, text: str) -> str:
        """Give an argument as it applies here. Ask just before its command runs, when its inputs have been made."""
        return relocate(text, self.top, self.checkout, self._moves)

    def named_files(self) -> list[Path]:
        """List the programs, scripts and other files that `build` and `flash` name."""
        words = {word for step in (*self._device.build_steps, *self._device.flash_steps) for word in step}
        named = (self.folder / self.relocated(word) for word in sorted(words))
        return [path for path in named if os.path.isfile(path)]  # noqa: PTH113 - never raises

    def is_users(self, path: Path) -> bool:
        """Whether a path leads into the user's own checkout."""
        real = path.resolve()
        return real.is_relative_to(self.top) and not real.is_relative_to(self._home.resolve())

    def _moves(self, inner: Path) -> bool:
        """Sources and what is made of them belong to the commit. Tools and the bench's own files do not."""
        own = self.top / inner
        if own.is_relative_to(self._home.parent) or own in self._meter_files():
            return False
        if is_script(own) and self._is_listed(inner, "ls-files"):
            # All commits use their own, or none does.
            return self._is_listed(inner, "ls-tree", self._oldest)
        image = self._device.image
        holds_image = image is not None and (self._project.root / image).is_relative_to(own)
        return holds_image or (self.checkout / inner).exists() or self._is_listed(inner, "ls-files")

    def _is_listed(self, inner: Path, *listing: str) -> bool:
        return bool(git(self.top, "--literal-pathspecs", *listing, "--", inner.as_posix()))

    def _meter_files(self) -> set[Path]:
        return {self._project.root / name for name in meter_files(self._project)}


def is_script(path: Path) -> bool:
    return path.is_file() and (path.suffix in SCRIPT_SUFFIXES or _has_shebang(path))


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


def _forget_files(folder: Path) -> None:
    """Git will not replace a file that it assumes unchanged, once a build or `noting_reads` has touched it."""
    if (folder / ".git").exists():
        _quietly(folder, "read-tree", "HEAD")


def _update_submodules(folder: Path, original: Path) -> None:
    """Each is cloned from the user's own copy where there is one, which needs no network and has unpushed commits."""
    _quietly(folder, "clean", "-ffdxq")
    for name, path in _submodules(folder).items():
        _forget_files(folder / path)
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
