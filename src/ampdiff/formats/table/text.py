"""Opens a text file, gzipped or not, as pieces of whole lines."""

import gzip
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import chardet

from ampdiff.formats.capture import MOST_UNPACKED_BYTES, Source, too_large, unknown_format

_MOST_LINE_CHARACTERS = 1 << 17
MOST_LINES_IN_CELL = 20
_HEAD_CHARACTERS = 1 << 18
_PIECE_CHARACTERS = 1 << 21
_DETECTED_BYTES = 1 << 20
#: A table of numbers packs about tenfold, and an idle one a few hundredfold.
_MOST_PACKING = 700
# Headings give a detector a few letters to go by, so it chooses only among what spreadsheets commonly write.
# Left to choose among all, it takes `Current (µA)` for Thai, and GBK's `current_μA` for Big5 and so for amperes.
_ENCODINGS = (
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "cp1252",
    "gb18030",
)
_COLOUR = r"\x1b\[[\d;]*m"
#: A serial line garbles a few bytes. Of a binary file, about half are no text.
_MOST_UNDECODED = 0.1
#: A letter or a sentence's end, but not the `e` of an exponent.
_AFTER_WORD = r"(?<=[^\W\d_]|[!?)\]\"])(?<!\d[eE])"
#: They cut no number: before a line, after a cell of words, or alone as the end of a C string.
_HARMLESS_NULS = re.compile(rf"(?m)^\0+|(?:{_AFTER_WORD}\0++|(?<!\0)\0)(?=[,;\t|\n])")
#: The next row may follow these with no line end between.
_NULS_AFTER_NOTE = re.compile(rf"{_AFTER_WORD}\0+")
_HAS_NULS = "It has NUL bytes, as a logger leaves when it loses power: any line that they cut was left out."
#: A gzip stream's warning, which also tells that the last line is cut.
CUT_SHORT = "The gzip stream stops early: the file was cut short, and what it holds was kept."


class Text:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._size = source.path.stat().st_size
        with source.path.open("rb") as file:
            start = self._unpacked(file).read(_DETECTED_BYTES)
        found = chardet.detect(start, max_bytes=_DETECTED_BYTES, include_encodings=_ENCODINGS)
        self.encoding: str = found["encoding"] or "utf-8"
        with self._text() as (_, text):
            head = _read_lines(text, _HEAD_CHARACTERS)
        if head.count("\ufffd") > len(head) * _MOST_UNDECODED:
            raise unknown_format("It is neither text nor a format that ampdiff knows.")
        self.head = self._cleaned(head)

    def _unpacked(self, file: io.BufferedReader) -> IO[bytes]:
        is_packed = file.peek(2)[:2] == b"\x1f\x8b"
        return io.BufferedReader(_Unpacked(file, self._source.warnings)) if is_packed else file

    @contextmanager
    def _text(self) -> Iterator[tuple[IO[bytes], IO[str]]]:
        with self._source.path.open("rb") as file:
            yield file, io.TextIOWrapper(self._unpacked(file), self.encoding, "replace")

    def whole(self, most_characters: int) -> str:
        with self._text() as (_, text):
            content = text.read(most_characters + 1)
        if len(content) > most_characters:
            raise too_large("Its size", f"{most_characters >> 20} MB for this format")
        return content

    def pieces(self, skip_lines: int = 0) -> Iterator[str]:
        """Each ends with a line end. A last line without one comes alone. Only lines of the head can be skipped."""
        with self._text() as (file, text):
            while raw := _read_lines(text, _PIECE_CHARACTERS):
                piece, skip_lines = without_lines(self._cleaned(raw), skip_lines), 0
                check_lines(piece)
                self._source.progress(file.tell() / self._size)
                end = piece.rfind("\n") + 1
                yield from filter(None, (piece[:end], piece[end:]))

    def _cleaned(self, piece: str) -> str:
        """Without a terminal's colours, NULs, and the lines of numbers that NULs cut."""
        if "\0" in piece:
            self._source.warnings.append(_HAS_NULS)
            piece = _NULS_AFTER_NOTE.sub("\n", _HARMLESS_NULS.sub("", piece))
            piece = re.sub(r"(?m)^(?=.*\d).*\0.*|\0+", "", piece)
        return re.sub(_COLOUR, "", piece) if "\x1b" in piece else piece


def _read_lines(text: IO[str], characters: int) -> str:
    """That many characters, and on to the end of their row."""
    piece = text.read(characters) + text.readline(_MOST_LINE_CHARACTERS)
    if piece.endswith("\0"):  # Space that was set aside and never written may be far longer than a line.
        while (rest := text.readline(_MOST_LINE_CHARACTERS)) and not rest.strip("\0"):
            pass
        piece += rest + text.readline(_MOST_LINE_CHARACTERS)
    # A quoted cell may hold line ends.
    for _ in range(MOST_LINES_IN_CELL if '"' in piece and piece.count('"') % 2 else 0):
        piece += (line := text.readline(_MOST_LINE_CHARACTERS))
        if line.count('"') % 2:
            break
    return piece


class _Unpacked(gzip.GzipFile):
    """A gzip stream that ends quietly where the file was cut, and refuses to grow without bound."""

    def __init__(self, file: IO[bytes], warnings: list[str]) -> None:
        super().__init__(fileobj=file)
        self._file, self._warnings = file, warnings

    def readinto(self, buffer: Any) -> int:
        try:
            count = self.readinto1(buffer)
        except EOFError:
            self._warnings.append(CUT_SHORT)
            return 0
        if self.tell() > min(max(self._file.tell() * _MOST_PACKING, 1 << 26), MOST_UNPACKED_BYTES):
            raise too_large(
                "Its unpacked size",
                f"{MOST_UNPACKED_BYTES >> 30} GB or {_MOST_PACKING} times its packed size",
            )
        return count


def check_lines(piece: str) -> None:
    at = 0
    while at + _MOST_LINE_CHARACTERS <= len(piece):
        at = piece.rfind("\n", at, at + _MOST_LINE_CHARACTERS) + 1
        if not at:
            raise too_large("The length of a line", f"{_MOST_LINE_CHARACTERS:,} characters")


def without_lines(piece: str, count: int) -> str:
    """Without its first lines."""
    return "".join(piece.split("\n", count)[count:])
