"""A report, written as one HTML file that needs nothing else, or as Markdown for a pull request."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import resources

from ampdiff.bench.visual.pictures import plot
from ampdiff.bench.visual.text_chart import session_chart
from ampdiff.core.result import Result
from ampdiff.core.version import __version__
from ampdiff.store.sessions import Session

_MARKUP = re.compile(r"[\\`*_\[\]<>|~$&#!]|(?<=:)/|(?<=www)\.")


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True, kw_only=True)
class Report:
    title: str
    #: The conclusion, its figures for a program, and every warning.
    result: Result
    verdict: str | None = None
    figures: Mapping[str, str]
    #: Each with its role in a comparison.
    pictured: Sequence[tuple[str, Session]]
    meter: str | None
    notes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    tables: Sequence[Table]

    def html(self) -> str:
        from jinja2 import Environment

        roles, sessions = zip(*self.pictured, strict=True)
        picture = plot(sessions, meter=self.meter, roles=roles, dpi=170)
        template = resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
        return (
            Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
            .from_string(template)
            .render(
                report=self,
                picture=base64.b64encode(picture.image or b"").decode(),
                caption=picture.summary,
                version=__version__,
            )
        )

    def markdown(self) -> str:
        """Code hosts drop embedded images, so its chart is in characters."""
        blocks = [f"### Power: {_text(self.title)}", _text(self.result.summary)]
        # Indented rather than fenced, so that no label can close it.
        chart = session_chart(self.pictured, meter=self.meter)
        blocks.append("\n".join(f"    {line}" for line in chart.splitlines()))
        for heading, lines in {**self.notes, "Warnings": self.result.warnings}.items():
            blocks += [f"**{heading}**", "\n".join(f"- {_text(line)}" for line in lines)] if lines else []
        for table in self.tables:
            rows = [table.columns, ["---"] * len(table.columns), *table.rows]
            blocks += [f"**{table.title}**", "\n".join(f"| {' | '.join(map(_text, row))} |" for row in rows)]
        return "\n\n".join(filter(None, blocks)) + "\n"


def _text(text: str) -> str:
    """Neither markup, nor a link, nor a mention that would notify someone."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split())).replace("@", "@&#8288;")
