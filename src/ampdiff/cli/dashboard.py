"""The command that serves the dashboard."""

from typing import Annotated

import typer

from ampdiff.cli.app import command
from ampdiff.cli.serve import LOOPBACK, AllowHostOption, HostOption, PortOption


@command()
def dashboard(
    host: HostOption = LOOPBACK,
    port: PortOption = 8766,
    allow_host: AllowHostOption = None,
    browser: Annotated[bool, typer.Option("--open", help="Open it in your browser, signed in.")] = False,
) -> None:
    """Serve a page with live meters, sessions and verdicts."""
    import threading
    import webbrowser

    from ampdiff.cli.output import presented, project_asked_ahead, show
    from ampdiff.dashboard.app import LARGE_REQUESTS, dashboard_app
    from ampdiff.server.web import WebServer

    served = project_asked_ahead()
    server = WebServer(host, port, allow_host or (), browser=True)
    show(presented(server.announcement()))
    if browser:
        threading.Thread(target=webbrowser.open, args=[server.sign_in_url], daemon=True).start()
    server.serve(dashboard_app(served), served, large_requests=LARGE_REQUESTS)
