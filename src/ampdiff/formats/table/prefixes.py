"""What a serial monitor or a firmware's log puts before each line: a time, and often the tag of its source."""

import re
from collections import Counter

from ampdiff.formats.capture import Source, listed, quoted, which_one
from ampdiff.formats.table.cells import HEAD_ROWS, SAMPLE_ROWS, is_value
from ampdiff.formats.table.separators import tabbed

_MONITOR = r"\d\d:\d\d:\d\d[.:]\d{3}"
_TAG = r"(?P<tag>[^:\n]{1,40}): ?"
#: Those of ESP-IDF, Zephyr, and the Arduino serial monitor, each under a part of it that is far quicker to seek.
_FORMS = {
    ") ": rf"(?m)^(?:{_MONITOR} -> )?[EWIDV] \((?P<stamp>\d+|{_MONITOR})\) {_TAG}",
    "] <": rf"(?m)^\[(?P<stamp>{_MONITOR},\d{{3}})\] <(?:err|wrn|inf|dbg)> {_TAG}",
    " -> ": rf"(?m)^(?P<stamp>{_MONITOR}) -> (?P<tag>)",
}


class Prefix:
    """Keeps the lines of one source. Where that is the text with no prefix, `tag` is None."""

    def __init__(self, form: re.Pattern[str], source: Source, head: str) -> None:
        self._form, self._warnings = form, source.warnings
        wanted = source.options.columns.get("series")
        lines = [self._parts(line) for line in head.split("\n")[: SAMPLE_ROWS + HEAD_ROWS]]
        rows = Counter(tag for _, tag, message in lines if _is_row(message))
        named = wanted is not None and any(tag == wanted for _, tag, _ in lines)
        self.tag = wanted if named else _only_source(rows or Counter(tag for _, tag, text in lines if text))

    def _parts(self, line: str) -> tuple[str, str | None, str]:
        """The time as a cell, the tag and the message."""
        if not (found := self._form.match(line)):
            return "", None, line
        stamp = found["stamp"].replace(",", "")
        return f"{stamp}ms" if stamp.isdecimal() else stamp, found["tag"], line[found.end() :]

    def messages(self, text: str) -> str:
        """Line for line, without prefixes and other sources. A header may have been printed with no prefix."""
        lines = map(self._parts, text.split("\n"))
        return "\n".join(message if tag in (self.tag, None) else "" for _, tag, message in lines)

    def rows(self, text: str, separator: str) -> str:
        """Line for line, with the prefix's time as the first cell."""
        lines = []
        is_mixed = False
        for line in text.split("\n"):
            stamp, tag, message = self._parts(line)
            is_mixed |= tag != self.tag and bool(message.strip())
            lines.append("" if tag != self.tag else stamp + separator + message if stamp else message)
        if is_mixed:
            which = {None: "no log prefix", "": "a time"}.get(self.tag, f"the tag {quoted(self.tag)}")
            self._warnings.append(f"Only the lines with {which} were read.")
        return "\n".join(lines)


def find_prefix(source: Source, head: str) -> Prefix | None:
    for part, form in _FORMS.items():
        if part in head and re.search(form, head):
            return Prefix(re.compile(form), source, head)
    return None


def _is_row(message: str) -> bool:
    """A firmware's other messages hold numbers too, but among words."""
    cells = re.split("[,;\t|]", message)
    return sum(map(is_value, cells)) * 2 >= len(cells) or all(map(is_value, tabbed(message).split("\t")))


def _only_source(rows: Counter[str | None]) -> str | None:
    best, most = rows.most_common(1)[0] if rows else (None, 0)
    rivals = [tag for tag, count in rows.most_common() if tag and count >= max(2, most / 10)]
    if best and len(rivals) > 1:
        raise which_one(f"The log holds numbers under several tags: {listed(rivals)}.", "series", best)
    return best
