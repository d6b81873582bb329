"""What is on the board, and so what a session should be credited to."""

import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ampdiff.core.errors import InputError
from ampdiff.core.files import known_fields, write_atomically
from ampdiff.core.notes import Note, note
from ampdiff.project.checkout import git
from ampdiff.project.checkout.untracked import untracked_sources
from ampdiff.project.project import Project
from ampdiff.project.settings.location import CONFIG_NAME
from ampdiff.store.sessions import Session
from ampdiff.system.files import read_replaceable

_BOARD = "board.json"
_QUICK_S = 1.0
#: Git lists this many in about a second.
_MOST_COMMITS = 100_000


@dataclass(frozen=True)
class BoardState:
    """What ampdiff last did to the board. None is unknown."""

    #: What was flashed: `commit`, `dirty`, `changes` and `image`.
    firmware: dict[str, Any] | None = None
    mode: str | None = None
    #: The mode that a user last asked for, which jobs return to.
    chosen_mode: str | None = None


def board_state(project: Project) -> BoardState:
    with suppress(OSError, ValueError, AttributeError):
        stored = json.loads(read_replaceable(project.data_folder / _BOARD))
        return BoardState(**known_fields(BoardState, stored))
    return BoardState()


def update_board_state(project: Project, **changes: Any) -> None:
    state = replace(board_state(project), **changes)
    try:
        write_atomically(project.make_data_folder() / _BOARD, json.dumps({"format": 1} | asdict(state)))
    except OSError:
        # On a full disk the board becomes unknown, which is true, and does not stop it being put back.
        (project.data_folder / _BOARD).unlink(missing_ok=True)


def meter_files(project: Project) -> list[str]:
    """Whatever in a meter's table may be a path, such as a port or a file that it plays."""
    tables = project.config.settings.meters.values()
    return [value for table in tables for value in table.values() if value and isinstance(value, str)]


def bench_files(project: Project) -> list[str]:
    """The paths that belong to the bench or come out of a build, and so are no change to the code."""
    device = project.config.settings.device
    own = [CONFIG_NAME, str(project.config_path or ""), device.image, *device.copied]
    return [*filter(None, own), *meter_files(project)]


def checkout_state(folder: Path, spared: Collection[str] = (), timeout_s: float = 60) -> dict[str, Any]:
    """Empty where there is no commit, or git takes too long. An untracked file in `spared` is no change."""
    with suppress(InputError):
        if git.is_repository(folder):
            commit = git.git(folder, "rev-parse", "--verify", "HEAD", timeout_s=timeout_s)
            changes = git.uncommitted_changes(folder, untracked_sources(folder, spared, timeout_s), timeout_s)
            return {"commit": commit, "dirty": changes is not None, "changes": changes}
    return {}


def provenance(project: Project, *, just_flashed: bool = False) -> dict[str, Any]:
    """Credits what was last flashed. Where ampdiff flashed nothing, the checkout is only a guess.

    Once HEAD has moved, the user may well have flashed the new code with another tool. `just_flashed` rules that out.
    """
    board = board_state(project)
    mode = {"mode": board.mode} if board.mode else {}
    if board.firmware is not None and project.config.settings.device.flash:
        if just_flashed or not _has_moved(project.root, board.firmware.get("commit")):
            return {"verified": True} | board.firmware | mode
        return board.firmware | {"verified": False, "head_moved": True} | mode
    checkout = checkout_state(project.root, bench_files(project), _QUICK_S)
    return (checkout and checkout | {"verified": False}) | mode


def _has_moved(folder: Path, flashed: str | None) -> bool:
    try:
        return git.git(folder, "rev-parse", "--verify", "HEAD", timeout_s=_QUICK_S) != flashed
    except InputError:
        return flashed is not None


def other_commit(project: Project, session: Session) -> list[Note]:
    """Point out a session that is not of the commit that is checked out, as the last one of a bisect is not."""
    known = session.manifest.provenance
    # Uncommitted changes may since have become HEAD.
    if known.get("commit") and not known.get("dirty") and _has_moved(project.root, known["commit"]):
        return [note("of_another_commit", firmware=firmware_name(known))]
    return []


def firmware_name(known: Mapping[str, Any]) -> str:
    if not known.get("commit"):
        return "firmware of no known commit"
    commit: str = known["commit"][:7]
    return f"{commit} with uncommitted changes" if known.get("dirty") else commit


def firmware_caveats(known: Mapping[str, Any]) -> list[Note]:
    if known.get("verified") is not False:
        return []
    if known.get("head_moved"):
        return [note("firmware_outdated", firmware=firmware_name(known))]
    if known.get("reads_unseen"):
        return [note("firmware_unproven", firmware=firmware_name(known))]
    if known.get("commit"):
        return [note("firmware_guessed", firmware=firmware_name(known))]
    return [note("firmware_unverified")]


def commits_between(
    project: Project, baseline: Sequence[Session], candidate: Sequence[Session]
) -> list[git.Commit] | None:
    """List the commits that one side's firmware has and the other's lacks, newest first, where that is known."""
    ends = [{run.manifest.provenance.get("commit") for run in side} for side in (baseline, candidate)]
    if ends[0] == ends[1] or any(len(end) > 1 or None in end for end in ends):
        return None
    try:
        old, new = (git.resolve(project.root, str(end.pop())) for end in ends)
        return git.commits(project.root, f"{old}...{new}", limit=_MOST_COMMITS, files=False)
    except InputError:
        return None
