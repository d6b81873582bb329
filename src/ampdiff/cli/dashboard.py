"""The command that serves the dashboard."""

from ampdiff.cli.app import command, flag
from ampdiff.cli.serve import allow_host_option, host_option, port_option


@command()
@host_option
@port_option(default=8766)
@allow_host_option
@flag("--open", "browser", help="Open it in your browser, signed in.")
def dashboard(host: str, port: int, allow_host: tuple[str, ...], browser: bool) -> None:
    """Serve a page with live meters, sessions and verdicts."""
    import threading
    import webbrowser

    from ampdiff.cli.output import presented, project_asked_ahead, show
    from ampdiff.dashboard.app import LARGE_REQUESTS, dashboard_app
    from ampdiff.server.web import WebServer

    served = project_asked_ahead()
    server = WebServer(host, port, allow_host, browser=True)
    show(presented(server.announcement()))
    if browser:
        threading.Thread(target=webbrowser.open, args=[server.sign_in_url], daemon=True).start()
    server.serve(dashboard_app(served), served, large_requests=LARGE_REQUESTS)
