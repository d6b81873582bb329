"""Tells a file's format from its first bytes, and hands it to that format's reader."""

import importlib
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from ampdiff.core.blocks import Block
from ampdiff.core.errors import InputError
from ampdiff.core.files import user_folder
from ampdiff.formats.capture import (
    EXPORT_AS_CSV,
    Capture,
    Preview,
    Progress,
    ReadOptions,
    Source,
    damaged,
    no_samples,
    unknown_format,
)
from ampdiff.formats.questions import QuestionError, ambiguous, as_one

#: Raise it when a file could be read differently than before: it expires cached imports.
READER_VERSION = 11

#: Past its first question, only a file up to this size is read to its end in search of more.
_SEARCHED_BYTES = 4 << 20
_MOST_QUESTIONS = 8
_LONGEST_S = 100 * 365.25 * 86400
_BY_START = {b"jlsfmt\r\n": "jls:read", b"PAR1": "table.parquet:read"}
_BY_MEMBER = {"session.raw": "ppk2:read", "xl/workbook.xml": "table.workbook:read"}
#: What a damaged archive or compressed stream raises. The last comes from a member's name.
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, UnicodeDecodeError)
#: For formats with no signature.
_BY_SUFFIX = {".ppk": "ppk_legacy:read", ".bin": "mlperf:read_binary"}
_TEXT = "table.delimited:read"

_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": ("an .xls or a password-protected workbook", "Save it as .xlsx or CSV."),
    b"\xd3tagfmt": ("a Joulescope file of version 1", "Open it in the Joulescope UI and export it again."),
    b"%PDF-": ("a PDF document", EXPORT_AS_CSV),
    b"\x89PNG": ("a picture", EXPORT_AS_CSV),
}
_CLOSED_SUFFIXES = (".iotpl", ".otii", ".otii3", ".pt4", ".pt5", ".dlog", ".stpm")


@contextmanager
def open_capture(
    path: Path,
    options: ReadOptions | None = None,
    *,
    progress: Progress | None = None,
    preview: Preview | None = None,
) -> Iterator[Capture]:
    """Read a file of any known format. Its blocks can be had until the `with` ends."""
    options = options or ReadOptions()
    with ExitStack() as resources:
        with _explained(path):
            module, function = _reader_of(path).split(":")
            reader = getattr(importlib.import_module(f"ampdiff.formats.{module}"), function)
            source = Source(path, options, progress or (lambda _: None), resources, user_folder() / "scratch")
            try:
                capture: Capture = reader(replace(source, preview=preview))
            except QuestionError as first:
                raise as_one(_questions(reader, source, first)) from first
            if capture.duration_s > _LONGEST_S:
                raise InputError(
                    "Its times span more than 100 years.",
                    hint="If their unit was misread, pass --unit time=UNIT.",
                    code="too_large",
                )
        yield _with_options(capture, path, options)


class _SearchedEnoughError(InputError):
    pass


def _questions(
    reader: Callable[[Source], Capture], source: Source, first: QuestionError
) -> list[QuestionError]:
    """Find all that the file leaves open, by reading it again with a trial answer to each question."""
    is_large = source.path.stat().st_size > _SEARCHED_BYTES

    def progress(_share: float) -> None:
        if is_large:
            raise _SearchedEnoughError("")

    questions, options = [first], source.options
    while questions[-1].needs and len(questions) < _MOST_QUESTIONS:
        options = options.before(questions[-1].needs)
        for need in questions[-1].needs:
            options = options.with_flag(need.flag, need.trial or need.shown)
        try:
            with ExitStack() as resources:
                reader(replace(source, options=options, progress=progress, resources=resources))
        except QuestionError as question:
            if question.needs and not {need for asked in questions for need in asked.needs} & {
                *question.needs
            }:
                questions.append(question)
                continue
        except InputError:
            pass  # The trial answers may be its cause.
        break
    return questions


def _reader_of(path: Path) -> str:
    if not path.is_file():
        cause = "It is not a regular file." if path.exists() else "There is no such file."
        raise InputError(cause, hint="Give the path of one capture.", code="not_found")
    with path.open("rb") as file:
        start = file.read(16)
    if not start:
        raise no_samples("the file is empty")
    if start.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(path) as archive:
            members = set(archive.namelist())
        for member, reader in _BY_MEMBER.items():
            if member in members:
                return reader
        raise _unreadable("an archive that is neither .ppk2 nor .xlsx", f"Unpack it. {EXPORT_AS_CSV}")
    for signature, reader in _BY_START.items():
        if start.startswith(signature):
            return reader
    for signature, (kind, advice) in _UNREADABLE.items():
        if start.startswith(signature):
            raise _unreadable(kind, advice)
    if (suffix := path.suffix.lower()) in _CLOSED_SUFFIXES:
        raise _unreadable(f"in a vendor's own format ({suffix})", EXPORT_AS_CSV)
    return _BY_SUFFIX.get(suffix, _TEXT)


def _unreadable(kind: str, advice: str) -> InputError:
    return unknown_format(f"It is {kind}, which ampdiff cannot read.", advice)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    """Every failure to read becomes an error that names the file."""
    try:
        try:
            yield
        except _DAMAGE as error:
            raise damaged(error) from error
        except OSError as error:
            if error.errno is None:
                raise damaged(error) from error
            raise InputError(
                f"It cannot be read: {error.strerror}.",
                hint="Check the file's permissions and the free disk.",
            ) from error
    except QuestionError as error:
        raise ambiguous(f"{path.name}: {error.message}", error.hint, *error.needs) from error
    except InputError as error:
        raise InputError(f"{path.name}: {error.message}", hint=error.hint, code=error.code) from error


def _with_options(capture: Capture, path: Path, options: ReadOptions) -> Capture:
    quantities = capture.info.quantities
    voltage_v = options.voltage_v
    if voltage_v and ("voltage_v" in quantities or "current_a" not in quantities or capture.info.mains):
        capture.warnings.append(
            "--voltage was not used: it only turns a DC current with no voltage into power."
        )
        voltage_v = None
    if not capture.is_table and (options.columns.keys() - {"series"} or options.units or options.rate_hz):
        capture.warnings.append("--column, --unit and --rate were not used: this format states its own.")
    if options.shunt_ohm and "shunt_ohm" not in capture.how:
        capture.warnings.append(
            "--shunt was not used: the file has a current, a power or an energy of its own."
        )

    def blocks() -> Iterator[Block]:
        with _explained(path):
            for block in capture.blocks():
                yield replace(block, assumed_voltage_v=voltage_v) if voltage_v else block

    return replace(capture, blocks=blocks)
