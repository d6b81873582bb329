"""A commit's diff, as far as the file tools may see it."""

from dataclasses import replace

from ampdiff.answers.files import Page
from ampdiff.core.errors import InputError
from ampdiff.core.notes import note
from ampdiff.project.checkout import git
from ampdiff.project.checkout.files import page, permitted_path, split_lines
from ampdiff.project.project import Project
from ampdiff.project.protected import PROTECTED

# A merge is shown against its first parent. No program that the repository configures is run.
_SHOW = (
    *("show", "--format=%s", "--patch", "-m", "--first-parent"),
    *("--no-color", "--no-ext-diff", "--no-textconv", "--no-show-signature"),
)
#: git counts a larger file as binary, and leaves its lines out.
_LARGEST_FILE = "core.bigFileThreshold=2m"


def read_commit_diff(project: Project, ref: str, file_path: str | None, start_line: int) -> Page:
    commit = git.resolve(project.root, ref)
    hidden = [*PROTECTED, *([project.config_path.name] if project.config_path else [])]
    paths = [f":(literal){permitted_path(project, file_path or '.')}"]
    paths += [f":(exclude,icase,glob)**/{name}{inside}" for name in hidden for inside in ("", "/**")]
    inner = project.root.relative_to(git.top_folder(project.root))
    relative = [f"--relative={inner.as_posix()}/"] if inner.parts else []
    shown = git.git(project.root, "-c", _LARGEST_FILE, *_SHOW, *relative, commit, "--", *paths)
    if file_path and not shown.strip():
        hint = "Omit file_path to see all that it changed."
        raise InputError(
            f"Commit {commit[:10]} does not change {file_path[:200]}.", hint=hint, code="no_match"
        )
    title = note("diff_title", commit=commit[:10])
    return replace(page(title, split_lines(shown), start_line), commit=commit)
