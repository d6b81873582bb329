"""A transcript as one HTML page that needs nothing else."""

import base64
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from ampdiff.agent.transcript import Call, Transcript, find_transcript
from ampdiff.answers.agent import TranscriptPage
from ampdiff.core.errors import InputError
from ampdiff.core.files import write_atomically
from ampdiff.core.markup import html_page
from ampdiff.core.units import format_duration, format_moment
from ampdiff.project.project import Project


def _result(call: Call) -> dict[str, Any]:
    with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
        shown = json.loads(call.result)
        data = dict(shown.get("data", {}))
        warnings = list(data.pop("warnings", []))
        details = json.dumps(data, indent=1, ensure_ascii=False) if data else ""
        return {"summary": shown["summary"], "warnings": warnings, "data": details}
    return {"summary": call.result}


def transcript_page(transcript: Transcript, theme: str = "auto") -> str:
    """`theme` is `light` or `dark`, or else the page follows the reader's system."""

    def picture(call: Call) -> str:
        path = transcript.path.with_name(f"{Path(call.picture or 'none').stem}.png")
        is_ours = call.picture and path.is_file() and not path.is_symlink()
        return base64.b64encode(path.read_bytes()).decode() if is_ours else ""

    return html_page(
        __package__,
        "page.html",
        transcript=transcript,
        started=format_moment(transcript.started_at),
        theme=theme,
        duration=format_duration,
        result=_result,
        picture=picture,
    )


def write_page(project: Project, reference: str, output: Path | None) -> TranscriptPage:
    transcript = find_transcript(project, reference)
    # A link beside the transcript is replaced, and not followed.
    path = output.expanduser().resolve() if output else transcript.path.absolute().with_suffix(".html")
    if path == transcript.path.resolve():
        raise InputError("The page would replace the transcript.", hint="Name another file with -o.")
    write_atomically(path, transcript_page(transcript).encode(errors="replace"))
    return TranscriptPage(transcript=transcript.id, path=str(path))
