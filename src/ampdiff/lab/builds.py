"""Builds a bisect's commits, and refuses to clear a change that never reached the board.

`same_image` has three causes. Both ends build the same `image`. Or they draw the same, and a script or a built file
holds the full path of the user's own image, of their copy of a file that changed, or of a folder that holds either.
Or, with no `image` set, they draw the same and their builds wrote the same files, or none.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from ampdiff.core.errors import AmpdiffError
from ampdiff.core.notes import note
from ampdiff.lab.device import Device
from ampdiff.lab.strays import find_own_folder, find_stray
from ampdiff.lab.west import changed_manifests
from ampdiff.lab.worktree import Worktree
from ampdiff.project.checkout import git
from ampdiff.project.settings.location import CONFIG_NAME

#: Running git or a script changes these, whatever is built.
_NO_PRODUCTS = {".git", "__pycache__"}
_BUILDS_ELSEWHERE = (
    "Either nothing that is built differs between them, or the build reads files outside the checkout in which it"
    " runs. Look for a full path in a script or a Makefile, and for a generated file in `copy`."
)
_FOLLOW_MANIFEST = (
    'Start `build` with the step ["west", "update"]. The bisect then has a workspace of its own.'
)

#: The time of change and the size of each file.
_Listing = dict[Path, tuple[int, int]]


class Builds:
    def __init__(self, device: Device, worktree: Worktree, good: str, bad: str) -> None:
        self._device, self._worktree, self._ends = device, worktree, (good, bad)
        self._latest: tuple[str, dict[str, Any]] | None = None
        #: For each end, a hash of its image, or else of all that its build wrote. None if that was nothing.
        self._made: dict[str, str | None] = {}
        root = device.project.root
        self._unfollowed = [] if worktree.follows_manifest else changed_manifests(root, good, bad)

    def build(self, commit: str) -> dict[str, Any]:
        """Give what `Device.build` does. Raises as soon as the ends are known to have one image."""
        if self._latest and self._latest[0] == commit:
            return self._latest[1]
        self._latest = None
        self._worktree.switch(commit)
        folder, has_image = self._worktree.folder, bool(self._device.settings.image)
        is_new_end = commit in self._ends and commit not in self._made
        before = _listing(folder) if is_new_end and not has_image else {}
        firmware = self._device.build(commit[:7])
        self._latest = commit, firmware
        if is_new_end:
            self._made[commit] = firmware["image"] if has_image else _products(folder, before)
        if has_image and self._made_the_same():
            self._refuse(f"build the same {self._device.settings.image}")
        return firmware

    def require_all_measured(self) -> None:
        """Call this before saying that the bad end is no worse."""
        settings = self._device.settings
        if self._unfollowed:
            self._refuse("draw the same")
        if settings.build or settings.image:
            # A resumed job has kept its runs, and not its builds.
            for commit in self._ends:
                if commit not in self._made:
                    self.build(commit)
        if None in self._made.values():
            self._refuse(
                "draw the same, and `build` wrote no file in their checkout",
                hint="It may build another folder, such as your own checkout. Make it work on the one in which it"
                " runs, and set `image` under [device] to the file that it makes.",
            )
        if self._made_the_same():
            self._refuse("build the same files")
        if stray := self._stray():
            hint = "Make that path relative to the folder in which the command runs."
            self._refuse(f"draw the same, and {stray[0]} names your own {stray[1]} by its full path", hint)
        if not settings.image:
            self._device.job.warn(note("images_not_compared"))

    def warn_of_manifests(self) -> None:
        if self._unfollowed:
            self._device.job.warn(note("manifest_not_measured", manifest=self._unfollowed[0]))

    def _stray(self) -> tuple[str, str] | None:
        """Images that differ prove little: they may hold the time, and the flash may take another file."""
        root, settings = self._device.project.root, self._device.settings
        top, folder = git.top_folder(root), self._worktree.folder
        names = set(git.changed_files(root, *self._ends))
        if settings.image and (root / settings.image).is_relative_to(top):
            names.add((root / settings.image).relative_to(top).as_posix())
        arguments = {word for step in (*settings.build_steps, *settings.flash_steps) for word in step}
        named = (folder / self._worktree.relocated(word) for word in sorted(arguments))
        scripts = [path for path in named if os.path.isfile(path)]  # noqa: PTH113 - never raises
        # The paths in a committed configuration were rewritten.
        files = [path for path in _listing(folder) if path.name != CONFIG_NAME]
        if found := find_stray([*scripts, *files], top, names):
            return found[0].name, found[1]
        folders = {root, *(top / parent for name in names for parent in Path(name).parents)}
        if own := find_own_folder(scripts, sorted(folders)):
            return own[0].name, f"folder {own[1].name}"
        return None

    def _made_the_same(self) -> bool:
        return len(self._made) == len(self._ends) and len(set(self._made.values())) == 1

    def _refuse(self, fact: str, hint: str = _BUILDS_ELSEWHERE) -> NoReturn:
        self._drop_runs()
        good, bad = (commit[:7] for commit in self._ends)
        message = f"{good} and {bad} {fact}, so the bisect can neither blame nor clear a commit."
        if self._unfollowed:
            cause = f"{self._unfollowed[0]} differs between them, but west used your own workspace for both."
            raise AmpdiffError(f"{message} {cause}", hint=_FOLLOW_MANIFEST, code="manifest_changed")
        raise AmpdiffError(message, hint=hint, code="same_image")

    def _drop_runs(self) -> None:
        """They may be of other code than they are credited to, which would mislead a resumed job and the history."""
        job, store = self._device.job, self._device.project.store
        for run in job.runs:
            with suppress(AmpdiffError, OSError):
                if session := store.get(run["session"]):
                    store.delete(session)
        job.runs.clear()


def _listing(folder: Path) -> _Listing:
    found = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in _NO_PRODUCTS]
        for path in (Path(parent, name) for name in names):
            if path.is_file():
                status = path.stat()
                found[path] = status.st_mtime_ns, status.st_size
    return found


def _products(folder: Path, before: _Listing) -> str | None:
    """Hash the files that have been written since `before`."""
    written = sorted(path for path, stamp in _listing(folder).items() if before.get(path) != stamp)
    together = hashlib.sha256()
    for path in written:
        with path.open("rb") as file:
            together.update(hashlib.file_digest(file, "sha256").digest())
    return together.hexdigest() if written else None
