"""Tools for the project's files. MCP hosts have their own, so these are offered only on request."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from annotated_types import Ge, MaxLen

from ampdiff.operations.declare import Approval, Effect, operation
from ampdiff.operations.parameters import NAMES_FILE, RARE
from ampdiff.project.checkout import diffs, files, runnable
from ampdiff.project.checkout.git import is_repository
from ampdiff.project.context import Context
from ampdiff.project.project import Project

if TYPE_CHECKING:
    from ampdiff.answers.files import Page, Written


FilePath = Annotated[str, "Relative to the project, such as src/main.c", NAMES_FILE]
StartLine = Annotated[int, "For a later page", Ge(1)]


@operation(Effect.READ, tool="read_file")
def read_file(context: Context, file_path: FilePath, start_line: StartLine = 1) -> "Page":
    """Read a text file, such as source code or notes, with line numbers. For a capture use analyze_power_session."""
    return files.read_file(context.project, file_path, start_line)


@operation(Effect.READ, tool="list_files")
def list_files(
    context: Context,
    folder: Annotated[str, "Its path, such as src; . for the top", NAMES_FILE] = ".",
    start_line: StartLine = 1,
) -> "Page":
    """List the files in one folder of the project. To see a file use read_file."""
    return files.list_files(context.project, folder, start_line)


@operation(Effect.READ, tool="read_commit_diff", listed=lambda project: is_repository(project.root))
def read_commit_diff(
    context: Context,
    commit: Annotated[str, "Hash, tag or HEAD", MaxLen(200)],
    file_path: Annotated[str | None, "Omit for all files", RARE, NAMES_FILE] = None,
    start_line: StartLine = 1,
) -> "Page":
    """Show the lines that a git commit changed. For its power use get_recent_commits."""
    return diffs.read_commit_diff(context.project, commit, file_path, start_line)


def _showing_diff(plan: Callable[..., files.FileEdit]) -> Callable[[Project, dict[str, Any]], Approval]:
    def ask(project: Project, arguments: dict[str, Any]) -> Approval:
        change = plan(project, **arguments)
        why = runnable.why_it_runs(project, change.path)
        notice = f"{why} " if why else ""
        return Approval(f"{change.diff()}{notice}Write {change.name}?", always=why is not None)

    return ask


@operation(Effect.WRITE, tool="write_file", approval=_showing_diff(files.plan_write))
def write_file(context: Context, file_path: FilePath, content: Annotated[str, "Its whole text"]) -> "Written":
    """Create or replace a text file. Needs approval. To change a part use edit_file."""
    return files.plan_write(context.project, file_path, content).apply()


@operation(Effect.WRITE, tool="edit_file", approval=_showing_diff(files.plan_edit))
def edit_file(
    context: Context,
    file_path: FilePath,
    old_text: Annotated[str, "Exact text that occurs once"],
    new_text: Annotated[str, "What replaces it"],
) -> "Written":
    """Replace a passage in a text file. Needs approval. Use read_file first."""
    return files.plan_edit(context.project, file_path, old_text, new_text).apply()
