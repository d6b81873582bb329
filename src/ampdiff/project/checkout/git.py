"""Asks git about the project's repository, and changes nothing in the user's checkout."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ampdiff.core.errors import InputError
from ampdiff.core.files import digest

# A hook inherits these, and they would point every later command at the user's own index.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_PATCH = ("-p", "--binary", "--full-index", "--no-ext-diff", "--no-textconv")


@dataclass(frozen=True)
class Commit:
    hash: str
    parents: list[str]
    subject: str
    #: Unix time.
    time: float
    files: list[str]

    @property
    def title(self) -> str:
        return f"{self.hash[:7]} {self.subject[:72]}"


def environment() -> dict[str, str]:
    """For git, and for the operator's commands, which may run git."""
    kept = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    return kept | {"GIT_TERMINAL_PROMPT": "0"}


def git(folder: Path, *arguments: str, timeout_s: float = 60) -> str:
    """Its output. Raises `InputError` with git's own complaint."""
    command = ["git", "--no-optional-locks", "-c", "core.quotePath=false", *arguments]
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout_s,
            check=False,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise InputError(
            f"git could not be run: {error}.", hint="Check that it is installed.", code="git"
        ) from error
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip()[-300:]
        raise InputError(f"git failed in {folder}: {complaint}", code="git")
    return done.stdout.decode(errors="replace").rstrip("\n")


def is_repository(folder: Path) -> bool:
    return any((parent / ".git").exists() for parent in (folder, *folder.parents))


def require_repository(folder: Path) -> None:
    if not is_repository(folder):
        hint = "Keep ampdiff.toml in your firmware's repository."
        raise InputError(f"{folder} is not in a git repository.", hint=hint, code="no_repository")


def resolve(folder: Path, ref: str) -> str:
    """The full hash of the commit that `ref` names. It is never read as an option."""
    require_repository(folder)
    unknown = InputError(
        f"{ref[:100]!r} names no commit here.",
        hint="Give a hash, tag or branch, or a form such as HEAD~10. A shallow clone needs `git fetch --unshallow`.",
        code="unknown_commit",
    )
    if ref.startswith(("-", "^")) or not ref.isprintable():
        raise unknown
    try:
        named = git(folder, "rev-parse", "--verify", "--end-of-options", ref)
        return git(folder, "rev-parse", "--verify", f"{named}^{{commit}}")
    except InputError as error:
        git(folder, "rev-parse", "--git-dir")  # git may be missing, or refuse the whole repository
        raise unknown from error


def commits(folder: Path, *revisions: str, limit: int, files: bool = True) -> list[Commit]:
    """Newest first. `revisions` hold only hashes and HEAD. A merge's files are those that it brought in."""
    listing = ("--name-only", "--diff-merges=first-parent") if files else ()
    options = (f"--max-count={limit}", "--topo-order", "--no-show-signature", *listing)
    text = git(folder, "log", *options, "--format=%x00%H %ct %P%n%s", *revisions, "--")
    found = []
    for entry in text.split("\0")[1:]:
        head, subject, *names = f"{entry}\n".split("\n")
        commit, time, *parents = head.split()
        found.append(Commit(commit, parents, subject, float(time), list(filter(None, names))))
    return found


def uncommitted_changes(folder: Path, timeout_s: float = 60) -> str | None:
    """A hash of how the tracked files differ from HEAD, or None if they do not."""
    return _hashed(git(folder, "diff-index", *_PATCH, "HEAD", "--", timeout_s=timeout_s))


def committed_changes(folder: Path, parent: str, commit: str) -> str | None:
    """What `uncommitted_changes` was just before this commit was made, if it took them all."""
    return _hashed(git(folder, "diff-tree", *_PATCH, parent, commit, "--"))


def _hashed(patch: str) -> str | None:
    return digest(patch) if patch else None
