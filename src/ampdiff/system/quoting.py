"""Turns a command's words into what a shell, or the system, takes."""

import shlex
import subprocess
import sys
from collections.abc import Iterable, Sequence

#: Windows hands these to cmd.exe, which reads the line again.
_BATCH_FILES = (".bat", ".cmd")
#: What cmd.exe acts on, outside quotes.
_OPERATORS = frozenset("&|<>^()")


def for_shell(words: Iterable[str]) -> str:
    """Quote a command for this computer's shell."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def for_popen(command: Sequence[str]) -> str | Sequence[str]:
    """Give what makes `subprocess` pass each word on whole. Raises `ValueError` where nothing can."""
    if sys.platform == "win32" and command[0].lower().endswith(_BATCH_FILES):
        return " ".join(map(_for_batch_file, command))
    return command


def _for_batch_file(word: str) -> str:
    has_operator = not _OPERATORS.isdisjoint(word)
    # cmd.exe knows no escape for a quote within quotes, and ends a command at a line break.
    if "\n" in word or (has_operator and '"' in word):
        raise ValueError(f"a batch file cannot be given the argument {word!r}")
    quoted = subprocess.list2cmdline([word])
    if has_operator and quoted == word:
        # A backslash just before the closing quote is doubled, or it would escape that quote.
        backslashes = word[len(word.rstrip("\\")) :]
        return f'"{word}{backslashes}"'
    return quoted
