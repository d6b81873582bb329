"""Granting and revoking standing permission. No tool does this: only a person's command."""

from ampdiff.core.result import Result
from ampdiff.operations.catalog import every_tool
from ampdiff.project.approvals import allowed_tools, set_allowed_tools
from ampdiff.project.project import Project, unknown_name


def change_allowed(project: Project, names: list[str], *, revoke: bool) -> Result:
    known = {tool.name: tool for tool in every_tool()}
    for name in names:
        if name not in known:
            raise unknown_name(
                "tool", name, [name for name, tool in known.items() if tool.effect.needs_approval]
            )
    allowed = allowed_tools(project)
    if names or revoke:
        allowed = allowed - set(names or allowed) if revoke else allowed | set(names)
        set_allowed_tools(project, allowed)
    listed = ", ".join(sorted(allowed))
    summary = f"Allowed in {project.root}, until its limits or commands change: {listed}."
    return Result(
        summary if allowed else "No tool is allowed to run without asking.", {"allowed": sorted(allowed)}
    )
