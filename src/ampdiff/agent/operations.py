"""Operations on the agent's transcripts."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from annotated_types import Ge, Le

from ampdiff.core.limits import MOST_LISTED
from ampdiff.operations.declare import Effect, operation
from ampdiff.operations.parameters import Flag
from ampdiff.project.context import Context

if TYPE_CHECKING:
    from ampdiff.answers.agent import TranscriptPage, Transcripts


@operation(Effect.READ, route="transcripts")
def list_transcripts(
    context: Context, *, limit: Annotated[int, "How many", Ge(1), Le(MOST_LISTED)] = 50
) -> "Transcripts":
    """List the saved transcripts."""
    from ampdiff.agent import transcript

    return transcript.list_transcripts(context.project, limit)


@operation(Effect.WRITE, command="transcript")
def write_page(
    context: Context,
    which: Annotated[str, "Id, file or last", Flag(metavar="[TRANSCRIPT]")] = "last",
    *,
    output: Annotated[
        Path | None, "Default: beside the transcript", Flag(("--output", "-o"), metavar="FILE")
    ] = None,
) -> "TranscriptPage":
    """Write an agent's conversation as an HTML page."""
    from ampdiff.agent import page
    from ampdiff.render.replacing import spare_capture

    if output:
        spare_capture(output.expanduser(), context.caller.confirm)
    return page.write_page(context.project, which, output)
