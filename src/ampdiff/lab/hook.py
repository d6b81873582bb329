"""The git hook that measures each commit in the background."""

import re
import shlex
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ampdiff.answers.jobs import Hook, JobStatus
from ampdiff.core.errors import DeniedError, InputError
from ampdiff.core.files import write_atomically
from ampdiff.core.grants import UntrustedError, is_recorded
from ampdiff.core.notes import Note, note
from ampdiff.lab.control import start_job
from ampdiff.lab.jobs import all_jobs
from ampdiff.lab.plans import Plan, actions, plan_check, require_flash
from ampdiff.lab.status import job_status
from ampdiff.project.approvals import allowed_tools, set_allowed_tools
from ampdiff.project.checkout import git
from ampdiff.project.consent import pending_trust
from ampdiff.project.project import Project
from ampdiff.system.files import move

#: The hook's standing permission, which lets no tool run.
_PERMISSION = "git_hook"
_BEGIN, _END = "# ampdiff: begin. `ampdiff hook remove` takes this out.", "# ampdiff: end"
_OUR_LINES = re.compile(f"^{re.escape(_BEGIN)}.*?{_END}\n", re.DOTALL | re.MULTILINE)
_SHELL_SCRIPT = re.compile(r"#!.*\b(ba|da|z)?sh\b.*\n")
_EMPTY = "#!/bin/sh\n"
#: A hook that is no shell script, or is a link to a shared one, moves to this name.
_MOVED = "post-commit.before-ampdiff"
_CALLS_MOVED = f'{_EMPTY}exec "$(dirname "$0")/{_MOVED}" "$@"\n'


def _hook_path(project: Project) -> Path:
    git.require_repository(project.root)
    top = git.top_folder(project.root)
    asked = git.git(top, "rev-parse", "--git-path", "hooks", "--git-common-dir", "--show-toplevel")
    hooks, *own = ((top / line).resolve() for line in asked.splitlines())
    if not any(map(hooks.is_relative_to, own)):
        hint = "Unset core.hooksPath here, or have your own hook call `ampdiff check --yes`."
        raise InputError(f"The hooks in {hooks} may serve other repositories too.", hint=hint)
    return hooks / "post-commit"


def _without_our_lines(hook: Path) -> str:
    return _OUR_LINES.sub("", hook.read_bytes().decode(errors="surrogateescape")) if hook.exists() else _EMPTY


def _write(hook: Path, script: str) -> None:
    write_atomically(hook, script.encode(errors="surrogateescape"))
    hook.chmod(hook.stat().st_mode | 0o100)


def _our_lines(project: Project) -> str:
    config = Path(str(project.config_path)).as_posix()
    command = [Path(sys.executable).as_posix(), "-P", "-m", "ampdiff", "--config", config, "hook", "run"]
    return f"""{_BEGIN}
# A rebase makes many commits that nobody asked to measure.
[ -d "$(git rev-parse --git-path rebase-merge)" ] || (
  commit="$(git rev-parse HEAD)"
  cd {shlex.quote(project.root.as_posix())} && {shlex.join(command)} "$commit"
) || true
{_END}
"""


def _require_standing_trust(project: Project) -> None:
    """The hook runs later, with nobody to ask, so trust for this run alone would not serve it."""
    project.ask_trust()
    if request := pending_trust(project):
        raise UntrustedError(next(grant for grant in request.grants if not is_recorded(grant)))


def _after_any_commit(project: Project) -> Plan:
    """There may be no commit yet, so this one is not looked up."""
    return replace(plan_check(project), commits=["HEAD"])


def install_hook(project: Project, confirm: Callable[[str], bool]) -> Hook:
    hook = _hook_path(project)
    require_flash(project)
    _require_standing_trust(project)
    script, moved = _without_our_lines(hook), hook.with_name(_MOVED)
    moves = hook.is_symlink() or not _SHELL_SCRIPT.match(script)
    if moves and moved.exists():
        raise InputError(f"Both {hook} and {moved} exist.", hint="Join them into the first, then try again.")
    listed = [f"  {action}" for action in actions(project, _after_any_commit(project))]
    if not confirm("\n".join(["After each commit, without asking, ampdiff will use:", *listed, "Go ahead?"])):
        hint = "Nothing was changed. Pass --yes."
        raise DeniedError("The hook was not approved.", hint=hint, code="not_approved")
    if moves:
        move(hook, moved)
        script = _CALLS_MOVED
    # First, since the user's own lines may exit.
    shebang, _, rest = script.partition("\n")
    _write(hook, f"{shebang}\n{_our_lines(project)}{rest}")
    set_allowed_tools(project, allowed_tools(project) | {_PERMISSION})
    installed = note("hook_installed")
    return Hook(hook=str(hook), remarks=(installed, note("own_hook_runs")) if rest else (installed,))


def remove_hook(project: Project) -> Hook:
    hook = _hook_path(project)
    set_allowed_tools(project, allowed_tools(project) - {_PERMISSION})
    if not (hook.exists() and _BEGIN.encode() in hook.read_bytes()):
        return Hook(hook=None, remarks=(note("no_hook"),))
    if (script := _without_our_lines(hook)) == _EMPTY:
        hook.unlink()
    elif script == _CALLS_MOVED:
        move(hook.with_name(_MOVED), hook)
    else:
        _write(hook, script)
    return Hook(hook=None, remarks=(note("hook_removed"),))


def run_hook(project: Project, commit: str) -> JobStatus:
    if _PERMISSION not in allowed_tools(project):
        raise DeniedError(
            "ampdiff did not measure this commit: the limits or commands in ampdiff.toml are not those approved.",
            hint="Run `ampdiff hook install` to approve them.",
            code="not_approved",
        )
    failures = _last_failure(project)
    job = start_job(project, plan_check(project, commit=commit))
    return replace(job_status(job), remarks=(note("hook_measuring", job=job.id), *failures))


def _last_failure(project: Project) -> list[Note]:
    """The next commit is the first chance to say that the hook's last check measured nothing."""
    ended = [job for job in all_jobs(project) if job.plan.is_unattended and job.state != "running"]
    last = max(ended, key=lambda job: job.started_at, default=None)
    return [note("hook_failed", job=last.id)] if last and last.state == "failed" else []
