"""Commands that serve MCP, and that tell a host about it."""

import gc
from typing import Annotated

import typer

from ampdiff.cli.app import command
from ampdiff.core.errors import InputError
from ampdiff.project.context import model_caller

LOOPBACK = "127.0.0.1"
_MCP_PORT = 8765

HostOption = Annotated[str, typer.Option(help="Address to listen on; 0.0.0.0 for all.", metavar="ADDRESS")]
PortOption = Annotated[int, typer.Option(help="0 takes any free port.", min=0, max=65535, metavar="N")]
AllowHostOption = Annotated[
    list[str] | None, typer.Option(help="Another name that clients use, such as a proxy's.", metavar="NAME")
]
_ReadOnly = Annotated[bool, typer.Option("--read-only", help="Hide all that changes or stops anything.")]
_FileTools = Annotated[bool, typer.Option("--file-tools", help="Offer tools for project files.")]
_Demo = Annotated[bool, typer.Option("--demo", help="Serve the simulated bench of `ampdiff demo`.")]


@command()
def mcp(
    context: typer.Context,
    read_only: _ReadOnly = False,
    file_tools: _FileTools = False,
    demo: _Demo = False,
    http: Annotated[bool, typer.Option("--http", help="Serve streamable HTTP, behind a token.")] = False,
    host: HostOption = LOOPBACK,
    port: PortOption = _MCP_PORT,
    allow_host: AllowHostOption = None,
) -> None:
    """Serve the tools to an MCP host."""
    # The host is waiting, and imports make no garbage: looking for some would take a tenth of the start.
    gc.disable()
    from ampdiff.cli.output import presented, project_asked_ahead, show
    from ampdiff.operations.catalog import file_tools as project_file_tools
    from ampdiff.operations.dispatcher import Dispatcher
    from ampdiff.server.app import http_app, serve_stdio

    gc.freeze()
    gc.enable()
    if not http and (host != LOOPBACK or port != _MCP_PORT or allow_host):
        raise InputError("--host, --port and --allow-host need --http.", hint="Add it.", code="bad_arguments")
    if demo:
        from ampdiff.cli.tour import served_demo

        served = context.with_resource(served_demo())
    else:
        served = project_asked_ahead()
    served.read_only = read_only
    extra = project_file_tools() if file_tools else []
    dispatcher = Dispatcher(served, model_caller("mcp"), read_only=read_only, extra=extra)
    if http:
        from ampdiff.server.web import WebServer

        server = WebServer(host, port, allow_host or ())
        show(presented(server.announcement("/mcp")))
        # Those who are given a read-only server are not the ones to trust its project.
        server.serve(http_app(dispatcher, asks_trust=not read_only), served)
    else:
        served.keep_recorders()
        serve_stdio(dispatcher)


@command()
def install(
    host: Annotated[str, typer.Argument(help="claude-desktop, claude-code, cursor, vscode or codex.")],
    print_only: Annotated[bool, typer.Option("--print", help="Show the entry, and change nothing.")] = False,
    user: Annotated[
        bool, typer.Option("--user", help="Write to your own settings, not the project's.")
    ] = False,
    name: Annotated[str, typer.Option(help="The entry's name; give each bench its own.")] = "ampdiff",
    read_only: _ReadOnly = False,
    file_tools: _FileTools = False,
    demo: _Demo = False,
) -> None:
    """Add ampdiff to an MCP host's settings."""
    from ampdiff.cli.output import confirm, finish, presented, project
    from ampdiff.server import hosts

    chosen = {"--read-only": read_only, "--file-tools": file_tools, "--demo": demo}
    flags = [flag for flag, is_set in chosen.items() if is_set]
    done = hosts.install(
        project(), host, name=name, flags=flags, for_user=user, print_only=print_only, confirm=confirm
    )
    finish(presented(done))
