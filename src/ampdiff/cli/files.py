"""Commands that import and export."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ampdiff.cli.app import command
from ampdiff.cli.file_flags import reads_files
from ampdiff.cli.parameters import FromOption, SessionArgument, ToOption


@command("import")
@reads_files
def import_(
    file: Annotated[
        str, typer.Argument(help="CSV, TSV, xlsx, Parquet, JSON Lines, .ppk2, .ppk, .jls and more.")
    ],
    name: Annotated[str | None, typer.Option(help="Default: the file's, without its ending.")] = None,
) -> None:
    """Keep a file as a session."""
    from ampdiff.cli.output import finish, perform
    from ampdiff.project.importing import import_file

    finish(perform("import_power_trace", lambda project: import_file(project, file, name=name), path=file))


@command()
@reads_files
def export(
    session: SessionArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="Ends in .csv, .csv.gz, .parquet, .jsonl or .ppk2.")
    ],
    meter: Annotated[str | None, typer.Option(help="The rail, where there are several.")] = None,
    start_s: FromOption = None,
    end_s: ToOption = None,
    max_rows: Annotated[
        int | None, typer.Option(help="Average down to this many rows; 1000000 fits a spreadsheet.")
    ] = None,
) -> None:
    """Write a session, or a window of it, to a file."""
    from ampdiff.cli.output import finish, perform
    from ampdiff.render import exporting

    window: dict[str, Any] = {"meter": meter, "start_s": start_s, "end_s": end_s, "max_rows": max_rows}
    path = output.expanduser()
    finish(
        perform(
            "export",
            lambda project: exporting.export(project, session, path, **window),
            session=session,
            path=str(path),
        )
    )
