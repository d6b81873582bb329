"""The small chart under an answer. Import it inside a command."""

import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from click.exceptions import Exit

from ampdiff.answers.comparison import Difference
from ampdiff.cli.app import options
from ampdiff.cli.output import context, printable, show
from ampdiff.core.errors import AmpdiffError
from ampdiff.operations.envelope import Envelope
from ampdiff.project.sessions import find_session
from ampdiff.system.console import is_terminal
from ampdiff.text.stage_table import stage_lines

_WIDEST = 110


def finish_with_chart(
    envelope: Envelope,
    references: Sequence[str] = (),
    *,
    meter: str | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
    exit_code: int = 0,
) -> NoReturn:
    """For a person at a terminal: one session, a baseline and a candidate, or else the answer's own session."""
    code = show(envelope)
    if isinstance(envelope.answer, Difference) and not options.json:
        for line in stage_lines(envelope.answer):
            print(printable(line))
    if envelope.status == "ok" and is_terminal(sys.stdout) and not options.json:
        from ampdiff.render.text_chart import session_chart

        # The answer stands, whatever becomes of the chart.
        with suppress(AmpdiffError):
            sessions = [find_session(context(), name) for name in references or [envelope.data["session"]]]
            roles = ("before", "after") if len(sessions) == 2 else ("",)
            width = min(shutil.get_terminal_size().columns - 1, _WIDEST)
            runs = list(zip(roles, sessions, strict=True))
            print("\n" + session_chart(runs, meter=meter, start_s=start_s, end_s=end_s, width=width))
    raise Exit(exit_code or code)
