"""The command that shows what ampdiff does, with no hardware."""

from pathlib import Path

import click

from ampdiff.cli.app import PATH, command


@command()
@click.option("--keep", type=PATH, metavar="FOLDER", help="Keep its project, and an HTML report, here.")
def demo(keep: Path | None) -> None:
    """Find a power bug in a simulated board, in under a minute."""
    from ampdiff.cli.tour import run_tour

    run_tour(keep)
