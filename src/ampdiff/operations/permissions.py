"""The operations that grant and revoke trust and standing permission. They are no tools: only a person's commands."""

from typing import TYPE_CHECKING, Annotated

from ampdiff.operations.catalog import every_tool
from ampdiff.operations.declare import Effect, operation
from ampdiff.project.context import Context

if TYPE_CHECKING:
    from ampdiff.answers.setup import Permissions
    from ampdiff.answers.trust import Trust


@operation(Effect.WRITE, command="allow")
def allow(
    context: Context,
    tools: Annotated[list[str] | None, "Omit to see what is allowed"] = None,
    *,
    revoke: Annotated[bool, "Ask again for these tools, or for all"] = False,
) -> "Permissions":
    """Let tools run in this project without asking.

    This lapses when the limits or commands in ampdiff.toml change.
    """
    from ampdiff.answers.setup import Permissions
    from ampdiff.project.approvals import allowed_tools, set_allowed_tools
    from ampdiff.project.names import unknown_name

    project = context.project
    known = {tool.name: tool for tool in every_tool()}
    for name in tools or ():
        if name not in known:
            raise unknown_name("tool", name, [tool.name for tool in known.values() if tool.needs_approval])
    allowed = allowed_tools(project)
    if revoke:
        allowed -= set(tools or allowed)
    else:
        allowed |= set(tools or ())
    if tools or revoke:
        set_allowed_tools(project, allowed)
    return Permissions(allowed=tuple(sorted(allowed)), project=str(project.root))


@operation(Effect.WRITE, command="trust")
def trust(context: Context, *, revoke: Annotated[bool, "Take the trust back"] = False) -> "Trust":
    """See what ampdiff.toml asks to be trusted with, and agree.

    That is its secrets, servers, alert command, own instrument commands and outside folders. Trust lapses when
    those keys change. With --yes it is recorded without asking; on any other command, --yes trusts for that run.
    """
    from ampdiff.live import trusting

    if revoke:
        return trusting.revoke(context.project)
    return trusting.trust(context.project, context.caller.confirm)
