"""Builds a bisect's commits, and refuses to clear a change that never reached the board.

`same_image` has three causes. Both ends build the same `image`. Or they draw the same, and a script or a built file
holds the full path of the user's own image, of their copy of a file that changed, or of a folder that holds either.
Or, with no `image` set, they draw the same and their builds wrote the same files, or none.

`checkout_unused` is the lack of evidence for the opposite: that the commands read each end's checkout, and in it a
file that differs between them.
"""

import hashlib
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path
from typing import Any, NoReturn

from ampdiff.core.errors import AmpdiffError
from ampdiff.core.notes import note
from ampdiff.core.units import some_of
from ampdiff.lab.device import Device
from ampdiff.lab.strays import find_own_folder, find_stray
from ampdiff.lab.west import changed_manifests
from ampdiff.lab.witness import ADVICE, Doubt, Witness, listing
from ampdiff.lab.worktree import Worktree
from ampdiff.project.checkout import git
from ampdiff.project.settings.location import CONFIG_NAME

_NAMED_FILES = 3
#: No build needs to read these, so ends that differ only in them may be cleared.
_PROSE = {".md", ".rst"}
_IF_ONLY_DOCS = "If no firmware changed between them, the cause lies elsewhere: give an earlier good commit."
_BUILDS_ELSEWHERE = (
    f"{_IF_ONLY_DOCS} Otherwise the build reads files outside the checkout in which it"
    " runs. Look for a full path in a script or a Makefile, and for a generated file in `copy`."
)
_FOLLOW_MANIFEST = (
    'Start `build` with the step ["west", "update"]. The bisect then has a workspace of its own.'
)


class Builds:
    def __init__(self, device: Device, worktree: Worktree, good: str, bad: str) -> None:
        self._device, self._worktree, self._ends = device, worktree, (good, bad)
        self._latest: tuple[str, dict[str, Any]] | None = None
        #: For each end, a hash of its image, or else of all that its build wrote. None if that was nothing.
        self._made: dict[str, str | None] = {}
        #: For each end that was flashed, what speaks against its having reached the board.
        self._doubts: dict[str, Doubt | None] = {}
        self._read: set[str] = set()
        self._unread_code: set[str] = set()
        root = device.project.root
        self._unfollowed = [] if worktree.follows_manifest else changed_manifests(root, good, bad)

    def build(self, commit: str) -> dict[str, Any]:
        """Give what `Device.build` does. Raises as soon as the ends are known to have one image."""
        if self._latest and self._latest[0] == commit:
            return self._latest[1]
        self._latest = None
        self._worktree.switch(commit)
        has_image = bool(self._device.settings.image)
        firmware = self._device.build(commit[:7])
        self._latest = commit, firmware
        if commit in self._ends and commit not in self._made:
            self._made[commit] = firmware["image"] if has_image else _hashed(self._witness.products)
        if has_image and self._made_the_same():
            self._refuse(f"build the same {self._device.settings.image}")
        return firmware

    @property
    def _witness(self) -> Witness:
        assert self._device.witness is not None
        return self._device.witness

    def flash(self, commit: str, firmware: dict[str, Any]) -> None:
        """`commit` is the one that was built last."""
        self._device.flash(commit[:7], firmware)
        if commit in self._ends:
            self._doubts[commit] = self._doubts.get(commit) or self._witness.doubt()
            self._read |= self._witness.read
            self._unread_code |= self._witness.unread_code

    def require_all_measured(self) -> None:
        """Call this before saying that the bad end is no worse."""
        settings = self._device.settings
        if self._unfollowed:
            self._refuse("draw the same")
        # A resumed job has kept its runs, and not its builds.
        for commit in self._ends:
            if commit not in self._made:
                self.build(commit)
        if settings.build and None in self._made.values():
            self._refuse(
                "draw the same, and `build` wrote no file in their checkout",
                hint="It may build another folder, such as your own checkout. Make it work on the one in which it"
                " runs, and set `image` under [device] to the file that it makes.",
            )
        if settings.build and self._made_the_same():
            self._refuse("build the same files")
        if stray := self._stray():
            hint = "Make that path relative to the folder in which the command runs."
            self._refuse(f"draw the same, and {stray[0]} names your own {stray[1]} by its full path", hint)
        if settings.verify_checkout:
            self._require_difference_read()
        elif not settings.image:
            self._device.job.warn(note("images_not_compared"))

    def _require_difference_read(self) -> None:
        for commit in self._ends:
            if commit not in self._doubts:
                self.flash(commit, self.build(commit))
        if doubt := next(filter(None, self._doubts.values()), None):
            self._refuse(f"draw the same, but {doubt.fact}", doubt.hint, "checkout_unused")
        changed = [*filterfalse(_is_prose, git.changed_files(self._device.project.root, *self._ends))]
        # Git names a submodule that changed, and not the files in it.
        folders = {parent.as_posix() for name in self._read for parent in Path(name).parents}
        if changed and (self._read | folders).isdisjoint(changed):
            names = some_of(changed, _NAMED_FILES)
            fact = f"draw the same, but the commands read no file that differs between them ({names})"
            self._refuse(fact, f"{_IF_ONLY_DOCS} {ADVICE}", "checkout_unused")
        if unread := sorted(self._unread_code.intersection(changed) - self._read):
            self._device.job.warn(note("code_not_read", files=tuple(unread)))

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
        scripts = self._worktree.named_files()
        # The paths in a committed configuration were rewritten.
        files = [path for path in listing(folder) if path.name != CONFIG_NAME]
        if found := find_stray([*scripts, *files], top, names):
            return found[0].name, found[1]
        folders = {root, *(top / parent for name in names for parent in Path(name).parents)}
        if own := find_own_folder(scripts, sorted(folders)):
            return own[0].name, f"folder {own[1].name}"
        return None

    def _made_the_same(self) -> bool:
        return len(self._made) == len(self._ends) and len(set(self._made.values())) == 1

    def _refuse(self, fact: str, hint: str = _BUILDS_ELSEWHERE, code: str = "same_image") -> NoReturn:
        self._drop_runs()
        good, bad = (commit[:7] for commit in self._ends)
        message = f"{good} and {bad} {fact}, so the bisect can neither blame nor clear a commit."
        if self._unfollowed:
            cause = f"{self._unfollowed[0]} differs between them, but west used your own workspace for both."
            raise AmpdiffError(f"{message} {cause}", hint=_FOLLOW_MANIFEST, code="manifest_changed")
        raise AmpdiffError(message, hint=hint, code=code)

    def _drop_runs(self) -> None:
        """They may be of other code than they are credited to, which would mislead a resumed job and the history."""
        job, store = self._device.job, self._device.project.store
        for run in job.runs:
            with suppress(AmpdiffError, OSError):
                if session := store.get(run["session"]):
                    store.delete(session)
        job.runs.clear()


def _is_prose(name: str) -> bool:
    return Path(name).suffix.lower() in _PROSE


def _hashed(products: list[Path]) -> str | None:
    together = hashlib.sha256()
    for path in products:
        with path.open("rb") as file:
            together.update(hashlib.file_digest(file, "sha256").digest())
    return together.hexdigest() if products else None
