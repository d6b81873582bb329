"""Asks git about the project's repository, and changes nothing in the user's checkout."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ampdiff.core.errors import InputError
from ampdiff.core.files import digest
from ampdiff.system.programs import installed_program

# A hook inherits these, and they would point every later command at the user's own index.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_PATCH = ("-p", "--binary", "--full-index", "--no-ext-diff", "--no-textconv")
#: An empty `core.fsmonitor` is off in every version, while older ones would run a program named `false`.
_ALWAYS = (
    "core.quotePath=false",
    "core.fsmonitor=",
    "safe.bareRepository=explicit",
    "log.showSignature=false",
)
_TRANSPORT_PROGRAM = re.compile(
    r"core\.(sshcommand|askpass|gitproxy)|credential\..*helper|remote\..*\.(uploadpack|vcs)"
)
_SUBMODULE_MODE = "160000"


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


def _program() -> str:
    if found := installed_program("git"):
        return found
    raise InputError(
        "git could not be run: it is not on the PATH.", hint="Check that it is installed.", code="git"
    )


def run_git(
    folder: Path,
    *arguments: str,
    timeout_s: float = 60,
    variables: Mapping[str, str] | None = None,
    given: str = "",
) -> str:
    """Its output, from exactly this folder. Raises `InputError` with git's own complaint.

    The repository's filters and remotes apply, as a checkout needs them. To only look, use `git`.
    """
    command = [_program(), "--no-optional-locks", *_as_options(_ALWAYS), *arguments]
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=environment() | dict(variables or {}),
            input=given.encode(),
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


def _as_options(settings: Iterable[str]) -> list[str]:
    return [part for setting in settings for part in ("-c", setting)]


def git(folder: Path, *arguments: str, timeout_s: float = 60) -> str:
    """Look at the repository that holds `folder`, running nothing that it configures. Paths start at its top."""
    # From a subfolder, git would take committed files named HEAD, refs and objects for the repository.
    top = top_folder(folder)
    own = _own_settings(top, submodules=arguments[0] == "diff-index", timeout_s=timeout_s)
    return run_git(top, *arguments, timeout_s=timeout_s, variables=_disarming(own))


def _own_settings(top: Path, *, submodules: bool = False, timeout_s: float = 60) -> list[tuple[str, str]]:
    """Those that the repository makes, and not its user. An archive brings them along, unlike a clone."""
    fields = run_git(top, "config", "--list", "--show-scope", "-z", timeout_s=timeout_s).split("\0")
    found = [
        (entry.partition("\n")[0], entry.partition("\n")[2])
        for scope, entry in zip(fields[::2], fields[1::2], strict=False)
        if scope in ("local", "worktree")
    ]
    if submodules:
        for entry in run_git(top, "ls-files", "--stage", "-z", timeout_s=timeout_s).split("\0"):
            inner = top / entry.partition("\t")[2]
            if entry.startswith(_SUBMODULE_MODE) and not inner.is_symlink() and (inner / ".git").exists():
                found += _own_settings(inner, submodules=True, timeout_s=timeout_s)
    return found


def _disarming(settings: list[tuple[str, str]]) -> dict[str, str]:
    """Variables that blank the filters among these settings, and forbid a fetch that would run a program."""
    filters = sorted({key for key, _ in settings if key.startswith("filter.")})
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_CONFIG_COUNT": str(first + len(filters))}
    for number, key in enumerate(filters, first):
        variables[f"GIT_CONFIG_KEY_{number}"] = key
        variables[f"GIT_CONFIG_VALUE_{number}"] = ""
    # A partial clone fetches what a log or a diff needs.
    may_run = any(_TRANSPORT_PROGRAM.fullmatch(key) for key, _ in settings)
    return variables | {"GIT_ALLOW_PROTOCOL": "none" if may_run else "https:ssh"}


def obeyed_places(folder: Path) -> list[Path]:
    """The files and folders outside `.git` from which this repository takes hooks or settings."""
    with suppress(InputError):
        top = top_folder(folder)
        listed = run_git(top, "config", "--list", "-z").split("\0")
        places = []
        for key, _, value in (entry.partition("\n") for entry in listed):
            if key == "core.hookspath":
                places.append(top / Path(value).expanduser())
            elif key.startswith("include") and key.endswith(".path"):
                places.append(top / ".git" / Path(value).expanduser())
        return places
    return []


def top_folder(folder: Path) -> Path:
    require_repository(folder)
    return next(parent for parent in (folder, *folder.parents) if (parent / ".git").exists())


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
    if ref == "HEAD":
        unknown = InputError(
            "This branch has no commit yet.", hint="Commit your firmware first.", code="unknown_commit"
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


def changed_files(folder: Path, old: str, new: str) -> list[str]:
    listed = git(folder, "diff-tree", "-r", "--name-only", "-z", old, new, "--")
    return [name for name in listed.split("\0") if name]


def uncommitted_changes(folder: Path, untracked: Sequence[str], timeout_s: float = 60) -> str | None:
    """A hash of how the tracked files and these others differ from HEAD, or None if they do not."""
    if not untracked:
        return _hashed(git(folder, "diff-index", *_PATCH, "HEAD", "--", timeout_s=timeout_s))
    files = [name for name in untracked if not name.endswith("/")]
    repositories = [name for name in untracked if name.endswith("/")]
    return _hashed("\n".join([_patch_with(top_folder(folder), files, timeout_s), *repositories]))


def _patch_with(top: Path, files: Sequence[str], timeout_s: float) -> str:
    """The patch that would be committed if these files were added. Only a copy of the index is written to."""
    index, head = run_git(top, "rev-parse", "--git-path", "index", "HEAD", timeout_s=timeout_s).splitlines()
    variables = _disarming(_own_settings(top, submodules=True, timeout_s=timeout_s))
    with tempfile.TemporaryDirectory() as scratch:
        variables["GIT_INDEX_FILE"] = str(Path(scratch, "index"))
        with suppress(FileNotFoundError):
            shutil.copy2(top / index, variables["GIT_INDEX_FILE"])
        # Any hash will do: an entry with no size and time makes git read the file.
        entries = "".join(f"100644 {head}\t{name}\0" for name in files)
        quietly = _as_options([f"core.hooksPath={os.devnull}", "core.splitIndex=false"])
        adding = ("update-index", "-z", "--index-info")
        run_git(top, *quietly, *adding, timeout_s=timeout_s, variables=variables, given=entries)
        return run_git(top, "diff-index", *_PATCH, "HEAD", "--", timeout_s=timeout_s, variables=variables)


def committed_changes(folder: Path, parent: str, commit: str) -> str | None:
    """What `uncommitted_changes` was just before this commit was made, if it took them all."""
    return _hashed(git(folder, "diff-tree", *_PATCH, parent, commit, "--"))


def _hashed(patch: str) -> str | None:
    return digest(patch) if patch else None
