"""Commands that serve MCP, and that tell a host about it."""

import gc
from functools import partial

import click

from ampdiff.cli.app import argument, command, flag
from ampdiff.core.errors import InputError
from ampdiff.project.context import model_caller

LOOPBACK = "127.0.0.1"
_MCP_PORT = 8765

host_option = click.option(
    "--host",
    default=LOOPBACK,
    show_default=True,
    metavar="ADDRESS",
    help="Address to listen on; 0.0.0.0 for all.",
)
port_option = partial(
    click.option,
    "--port",
    type=click.IntRange(0, 65535),
    show_default=True,
    metavar="N",
    help="0 takes any free port.",
)
allow_host_option = click.option(
    "--allow-host", multiple=True, metavar="NAME", help="Another name that clients use, such as a proxy's."
)
_read_only = flag("--read-only", help="Hide all that changes or stops anything.")
_file_tools = flag("--file-tools", help="Offer tools for project files.")
_demo = flag("--demo", help="Serve the simulated bench of `ampdiff demo`.")


@command()
@_read_only
@_file_tools
@_demo
@flag("--http", help="Serve streamable HTTP, behind a token.")
@host_option
@port_option(default=_MCP_PORT)
@allow_host_option
def mcp(
    read_only: bool,
    file_tools: bool,
    demo: bool,
    http: bool,
    host: str,
    port: int,
    allow_host: tuple[str, ...],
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

        served = click.get_current_context().with_resource(served_demo())
    else:
        served = project_asked_ahead()
    served.read_only = read_only
    extra = project_file_tools() if file_tools else []
    dispatcher = Dispatcher(served, model_caller("mcp"), read_only=read_only, extra=extra)
    if http:
        from ampdiff.server.web import WebServer

        server = WebServer(host, port, allow_host)
        show(presented(server.announcement("/mcp")))
        # Those who are given a read-only server are not the ones to trust its project.
        server.serve(http_app(dispatcher, asks_trust=not read_only), served)
    else:
        served.keep_recorders()
        serve_stdio(dispatcher)


@command()
@argument("host", "claude-desktop, claude-code, cursor, vscode or codex.")
@flag("--print", "print_only", help="Show the entry, and change nothing.")
@flag("--user", help="Write to your own settings, not the project's.")
@click.option(
    "--name", default="ampdiff", show_default=True, help="The entry's name; give each bench its own."
)
@_read_only
@_file_tools
@_demo
def install(
    host: str, print_only: bool, user: bool, name: str, read_only: bool, file_tools: bool, demo: bool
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
