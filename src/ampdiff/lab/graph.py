"""The shape of a git history, as a bisect needs it."""

from contextlib import suppress
from pathlib import Path

from ampdiff.core.errors import InputError
from ampdiff.project.checkout.git import git


class GitGraph:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, old: str, new: str) -> list[str]:
        lines = git(
            self._folder, "rev-list", "--ancestry-path", "--parents", f"{old}..{new}", "--"
        ).splitlines()
        parents = {commit: rest for commit, *rest in map(str.split, lines)}
        path = [new]
        while path[-1] != old:
            path.append(next(parent for parent in parents[path[-1]] if parent == old or parent in parents))
        return path[::-1]

    def branches(self, parent: str, merge: str) -> list[tuple[str, str]]:
        tips = git(self._folder, "rev-parse", f"{merge}^@").split()
        forks = {tip: self.fork_point(parent, tip) for tip in tips}
        return [(fork, tip) for tip, fork in forks.items() if fork and fork != tip]

    def fork_point(self, one: str, other: str) -> str | None:
        with suppress(InputError):
            return git(self._folder, "merge-base", one, other)
        return None
