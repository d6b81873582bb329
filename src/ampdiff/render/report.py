"""A report, written as one HTML file that needs nothing else, or as Markdown for a pull request."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ampdiff.analysis.stage_diff import WakeDiff
from ampdiff.answers.base import Answer
from ampdiff.core.markup import html_page, markdown_text
from ampdiff.core.version import __version__
from ampdiff.render.pictures import plot
from ampdiff.render.text_chart import session_chart
from ampdiff.store.sessions import Session
from ampdiff.text.reply import reply_to, summary_of


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True, kw_only=True)
class Document:
    title: str
    #: The analysis or the comparison, with every caveat of the report.
    answer: Answer
    conclusion: str
    verdict: str | None = None
    figures: Mapping[str, str]
    #: Each with its role in a comparison.
    pictured: Sequence[tuple[str, Session]]
    meter: str | None
    wakes: Sequence[WakeDiff] = ()
    notes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    tables: Sequence[Table]

    @property
    def warnings(self) -> list[str]:
        return reply_to(self.answer).warnings

    def html(self) -> str:
        roles, sessions = zip(*self.pictured, strict=True)
        picture = plot(sessions, meter=self.meter, roles=roles, wakes=self.wakes, dpi=170)
        image = base64.b64encode(picture.image).decode()
        return html_page(
            __package__,
            "report.html",
            report=self,
            picture=image,
            caption=summary_of(picture),
            version=__version__,
        )

    def markdown(self) -> str:
        """Code hosts drop embedded images, so its chart is in characters."""
        blocks = [f"### Power: {markdown_text(self.title)}", markdown_text(self.conclusion)]
        # Indented rather than fenced, so that no label can close it.
        chart = session_chart(self.pictured, meter=self.meter)
        blocks.append("\n".join(f"    {line}" for line in chart.splitlines()))
        for heading, lines in {**self.notes, "Warnings": self.warnings}.items():
            blocks += (
                [f"**{heading}**", "\n".join(f"- {markdown_text(line)}" for line in lines)] if lines else []
            )
        for table in self.tables:
            rows = [table.columns, ["---"] * len(table.columns), *table.rows]
            blocks += [
                f"**{table.title}**",
                "\n".join(f"| {' | '.join(map(markdown_text, row))} |" for row in rows),
            ]
        return "\n\n".join(filter(None, blocks)) + "\n"
