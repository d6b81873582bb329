"""Words what was read from files, and what was written to them."""

from collections.abc import Iterator, Sequence

from ampdiff.answers.base import Line
from ampdiff.answers.files import (
    Curve,
    Exported,
    Imported,
    Importing,
    Page,
    Picture,
    Report,
    Samples,
    Written,
)
from ampdiff.core.units import counted, format_duration, format_si
from ampdiff.text.notes import ByCount, Reader, Sentence, amount, labelled, say
from ampdiff.text.reply import Detail, words


def _how_read(
    *,
    format: str,
    columns: tuple[tuple[str, str, str], ...],
    energy: str | None,
    decimal_commas: bool,
    rate_hz: float | None,
    shunt_ohm: float | None,
) -> str:
    """`columns` holds each one's role, quoted name and unit."""
    facts = [
        f"{role} {name} as {unit}" if role in ("time", "end") else f"{role} {name} in {unit}"
        for role, name, unit in columns
    ]
    if shunt_ohm:
        facts.append(f"a shunt of {shunt_ohm:g} Ω")
    if energy:
        facts.append(energy)
    if decimal_commas:
        facts.append("decimal commas")
    facts.append(format_si(rate_hz, "Hz") if rate_hz else "uneven times")
    return f"Read as {format}: {', '.join(facts)}."


SENTENCES: dict[str, Sentence] = {
    "how_read": _how_read,
    # Exports.
    "only_summaries": "Only summaries were kept of this session, so the rows are averages.",
    "beyond_spreadsheet": "A spreadsheet shows only {rows:,} rows: pass --max-rows 1000000 to fit one.",
    "markers_left_out": ByCount(
        one="Left out 1 marker: a row holds at most {most}.",
        other="Left out {count:,} markers: a row holds at most {most}.",
    ),
    "ppk2_has_no_voltage": "A .ppk2 holds no voltage: read it with --voltage {voltage_v:.4g} to get power.",
    "ppk2_has_no_markers": "A .ppk2 holds no markers.",
    "ppk2_has_even_rate": "A .ppk2 has one even rate, so the samples were spread over {rate:4}.",
    # Pictures.
    "rails_not_drawn": "{count} more rails are not drawn: name one.",
    "activities_not_drawn": "Activities are not drawn: the analysis is still running. Ask again shortly.",
    "curve_has_gaps": "samples cover {coverage:.0%} of the time.",
    "curve_assumes_voltage": "power rests on an assumed voltage.",
    # The titles of pages.
    "file_title": "{name}",
    "folder_title": "Folder {name}",
    "diff_title": "The diff of commit {commit} (- removed, + added)",
}


@words(Imported)
def _imported(answer: Imported, reader: Reader) -> Iterator[str]:
    session = f"{answer.session} ({answer.name})" if answer.name else answer.session
    mean = "no mean" if answer.mean.value is None else f"mean {amount(answer.mean, 4)}"
    yield (
        f"Imported {labelled(answer.file_name, answer.is_simulated)} as session {session}:"
        f" {answer.samples:,} samples over {format_duration(answer.duration_s)},"
        f" {mean}, start {answer.started_at or 'unknown'}."
    )
    yield say(answer.how_read)


@words(Importing)
def _importing(answer: Importing, reader: Reader) -> Iterator[str]:
    yield (
        f"{answer.file_name} is large, and {answer.progress:.0%} read."
        f" It becomes session {answer.session}: ask for that in a few seconds."
    )


@words(Exported)
def _exported(answer: Exported, reader: Reader) -> Iterator[str]:
    noun = "averaged row" if answer.averaged else "row"
    rows = counted(answer.rows, "sample" if answer.format == "ppk2" else noun)
    session = labelled(answer.label, answer.is_simulated)
    yield f"Wrote {format_duration(answer.duration_s)} of {session} to {answer.typed_path}: {rows}."


@words(Samples)
def _samples(answer: Samples, reader: Reader) -> Iterator[str]:
    meter = labelled(answer.meter, answer.is_simulated)
    yield f"{answer.label}: {counted(len(answer.time_s), 'sample')} of {meter}."


def picture_title(labels: Sequence[str], start_s: float, end_s: float, *, may_be_unpowered: bool) -> str:
    title = f"{' and '.join(labels)}, {format_duration(end_s - start_s)}"
    if start_s > 0:
        title = f"{title} from {start_s:.9g} s"
    return f"Target may be unpowered: {title}" if may_be_unpowered else title


def curve_label(curve: Curve) -> str:
    name = labelled(curve.name, curve.simulated)
    if curve.is_spoiled:
        return f"{name}: readings that cannot be true"
    if curve.mean.value is None:
        return f"{name}: no samples"
    return f"{name}: mean {amount(curve.mean)}, peak {amount(curve.peak)}"


@words(Picture, separator=" ", details={"curves": Detail("curves")})
def _picture(answer: Picture, reader: Reader) -> Iterator[Line | str]:
    yield f"{answer.title}."
    yield from (Line(f"{curve_label(curve)}.", "curves") for curve in answer.curves)
    if answer.path:
        yield f"Wrote {answer.path}."


@words(Report)
def _report(answer: Report, reader: Reader) -> Iterator[str]:
    yield answer.text
    if answer.path:
        yield f"Wrote {answer.path}."


def _page_heading(page: Page) -> str:
    title = say(page.title)
    if not page.total_lines:
        return f"{title} is empty."
    if len(page.lines) == page.total_lines:
        return f"{title}:"
    lines = f"lines {page.start_line}-{page.start_line + len(page.lines) - 1} of {page.total_lines}"
    if page.next_line:
        return f"{title}, {lines}; for more, call again with start_line={page.next_line}:"
    return f"{title}, {lines}:"


@words(Page, gist=_page_heading)
def _page(answer: Page, reader: Reader) -> Iterator[str]:
    yield _page_heading(answer)
    yield from answer.lines


@words(Written)
def _written(answer: Written, reader: Reader) -> Iterator[str]:
    yield f"Wrote {counted(answer.lines, 'line')} to {answer.file_path}."
