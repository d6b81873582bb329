"""Tools for the project's files. MCP hosts have their own, so these are offered only on request."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field

from ampdiff.core.result import Result
from ampdiff.operations.declare import RARE, Approval, Effect, declare
from ampdiff.project.checkout import diffs, files
from ampdiff.project.checkout.git import is_repository
from ampdiff.project.project import Project

FilePath = Annotated[str, "Relative to the project, such as src/main.c"]
StartLine = Annotated[int, "For a later page", Field(ge=1)]


@declare(effect=Effect.READ)
def read_file(project: Project, file_path: FilePath, start_line: StartLine = 1) -> Result:
    """Read a text file, such as source code or notes, with line numbers. For a capture use analyze_power_session."""
    return files.read_file(project, file_path, start_line)


@declare(effect=Effect.READ)
def list_files(
    project: Project,
    folder: Annotated[str, "Its path, such as src; . for the top"] = ".",
    start_line: StartLine = 1,
) -> Result:
    """List the files in one folder of the project. To see a file use read_file."""
    return files.list_files(project, folder, start_line)


@declare(effect=Effect.READ, listed=lambda project: is_repository(project.root))
def read_commit_diff(
    project: Project,
    commit: Annotated[str, "Hash, tag or HEAD", Field(max_length=200)],
    file_path: Annotated[str | None, "Omit for all files", RARE] = None,
    start_line: StartLine = 1,
) -> Result:
    """Show the lines that a git commit changed. For its power use get_recent_commits."""
    return diffs.read_commit_diff(project, commit, file_path, start_line)


def _showing_diff(plan: Callable[..., files.Change]) -> Callable[[Project, dict[str, Any]], Approval]:
    def ask(project: Project, arguments: dict[str, Any]) -> Approval:
        change = plan(project, **arguments)
        is_script = files.is_named_by_command(project, change.path)
        notice = "A configured command runs this file. " * is_script
        return Approval(f"{change.diff()}{notice}Write {change.name}?", always=is_script)

    return ask


@declare(effect=Effect.WRITE, approval=_showing_diff(files.plan_write))
def write_file(project: Project, file_path: FilePath, content: Annotated[str, "Its whole text"]) -> Result:
    """Create or replace a text file. Needs approval. To change a part use edit_file."""
    return files.plan_write(project, file_path, content).apply()


@declare(effect=Effect.WRITE, approval=_showing_diff(files.plan_edit))
def edit_file(
    project: Project,
    file_path: FilePath,
    old_text: Annotated[str, "Exact text that occurs once"],
    new_text: Annotated[str, "What replaces it"],
) -> Result:
    """Replace a passage in a text file. Needs approval. Use read_file first."""
    return files.plan_edit(project, file_path, old_text, new_text).apply()
