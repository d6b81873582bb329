"""Reading and changing a project's text files on a model's word."""

import difflib
import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePath

from ampdiff.answers.files import Page, Written
from ampdiff.core.errors import DeniedError, InputError
from ampdiff.core.files import write_atomically
from ampdiff.core.notes import Note, note
from ampdiff.project.checkout.runnable import folded
from ampdiff.project.project import Project
from ampdiff.project.protected import PROTECTED, matches
from ampdiff.project.settings.location import CONFIG_NAME
from ampdiff.text.notes import say

_LARGEST_FILE_BYTES = 10_000_000
_PAGE_BYTES = 6000
_LONGEST_LINE = 1500
#: Changes that span more lines than this are shown whole, since matching lines takes quadratic time.
_MOST_MATCHED_LINES = 3000
_CONTEXT_LINES = 3


def _is_protected(project: Project, path: Path) -> bool:
    own = [project.config_path, project.data_folder, project.root / ".git"]
    # Any of these may be a link to a file of another name.
    own += [project.root / name for name in (".env", ".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json")]
    return matches(path, project.root, PROTECTED) or any(
        folded(path).is_relative_to(folded(other)) for other in own if other
    )


def permitted_path(project: Project, typed: str) -> Path:
    path = project.readable_path(typed, confined=True)
    if _is_protected(project, path) or _is_protected(project, project.root / Path(typed).expanduser()):
        raise DeniedError(
            f"{typed[:200]} is protected.",
            hint=f"File tools never touch {CONFIG_NAME}, .git, .ampdiff, .env files or MCP hosts' settings."
            " Ask the user.",
            code="protected_path",
        )
    return path


def _shown(project: Project, path: Path) -> str:
    return (path.relative_to(project.root) if path.is_relative_to(project.root) else path).as_posix()


def _read_text(path: Path, name: str) -> str:
    if not path.is_file():
        fault = "is not a regular file" if path.exists() else "does not exist"
        raise InputError(f"{name} {fault}.", hint="Use list_files to find the file.", code="no_such_file")
    hint = "For a capture use analyze_power_session."
    if path.stat().st_size > _LARGEST_FILE_BYTES:
        raise InputError(f"{name} is larger than 10 MB.", hint=hint, code="file_too_large")
    try:
        if "\0" not in (text := path.read_bytes().decode()):
            return text
    except UnicodeDecodeError:
        pass
    raise InputError(f"{name} is binary, or not UTF-8 text.", hint=hint, code="binary_file")


def split_lines(text: str) -> list[str]:
    """Lines as editors and git count them, with their ends."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def page(title: Note, lines: list[str], start_line: int, *, numbered: bool = False) -> Page:
    """Take as many lines from `start_line` on as fit in one answer."""
    if start_line > max(len(lines), 1):
        raise InputError(f"{say(title)} has only {len(lines)} lines.", hint="Give a smaller start_line.")
    shown: list[str] = []
    size = 0
    for number in range(start_line, len(lines) + 1):
        line = lines[number - 1].rstrip("\r\n")
        if len(line) > _LONGEST_LINE:
            line = f"{line[:_LONGEST_LINE]}… ({len(line) - _LONGEST_LINE} more characters)"
        line = f"{number}|{line}" if numbered else line
        size += len(line.encode(errors="replace")) + 1
        if size > _PAGE_BYTES and shown:
            break
        shown.append(line)
    end_line = start_line + len(shown) - 1
    next_line = end_line + 1 if end_line < len(lines) else None
    return Page(
        total_lines=len(lines), next_line=next_line, title=title, start_line=start_line, lines=tuple(shown)
    )


def read_file(project: Project, typed: str, start_line: int) -> Page:
    path = permitted_path(project, typed)
    name = _shown(project, path)
    lines = split_lines(_read_text(path, name).removeprefix("\ufeff"))
    return page(note("file_title", name=name), lines, start_line, numbered=True)


def list_files(project: Project, typed: str, start_line: int) -> Page:
    folder = permitted_path(project, typed)
    if not folder.is_dir():
        raise InputError(f"{typed[:200]} is not a folder.", hint="Omit it to list the project's own.")
    return page(note("folder_title", name=_shown(project, folder)), entries(project, folder), start_line)


def entries(project: Project, folder: Path) -> list[str]:
    """Paths from the project's root. A folder's ends in a slash."""
    return [
        (PurePath(_shown(project, folder)) / entry.name).as_posix() + ("/" if entry.is_dir() else "")
        for entry in sorted(folder.iterdir())
        if not _is_protected(project, entry)
    ]


@dataclass(frozen=True)
class FileEdit:
    """A file's new text, checked but not yet written."""

    path: Path
    name: str
    #: None for a new file.
    before: str | None
    after: str

    def diff(self) -> str:
        old, new = split_lines(self.before or ""), split_lines(self.after)
        heading = [f"--- {self.name if self.before is not None else '(new file)'}\n", f"+++ {self.name}\n"]
        return "".join(
            line.removesuffix("\n").removesuffix("\r") + "\n" for line in heading + _hunks(old, new)
        )

    def apply(self) -> Written:
        write_atomically(self.path, self.after)
        return Written(file_path=self.name, lines=len(split_lines(self.after)))


def _hunks(old: list[str], new: list[str]) -> list[str]:
    def shared(first: list[str], second: list[str]) -> int:
        differing = (n for n, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1])
        return max(next(differing, min(len(first), len(second))) - _CONTEXT_LINES, 0)

    if max(len(old), len(new)) <= _MOST_MATCHED_LINES:
        return list(difflib.unified_diff(old, new, n=_CONTEXT_LINES))[2:]
    head = shared(old, new)
    tail = shared(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    heading = f"@@ -{head + 1},{len(old)} +{head + 1},{len(new)} @@"
    return [heading, *(f"-{line}" for line in old), *(f"+{line}" for line in new)]


def _change(path: Path, name: str, before: str | None, after: str) -> FileEdit:
    if re.search("[\0\ud800-\udfff]", after):
        raise InputError("The new text is binary, or not valid Unicode.", hint="Write plain text.")
    if before is not None and not os.access(path, os.W_OK):
        raise DeniedError(f"{name} is read-only.", hint="Ask the user.", code="protected_path")
    return FileEdit(path, name, before, after)


def plan_write(project: Project, file_path: str, content: str) -> FileEdit:
    path = permitted_path(project, file_path)
    name = _shown(project, path)
    return _change(path, name, _read_text(path, name) if path.exists() else None, content)


def plan_edit(project: Project, file_path: str, old_text: str, new_text: str) -> FileEdit:
    path = permitted_path(project, file_path)
    name = _shown(project, path)
    before = _read_text(path, name)
    # A model never sees the carriage returns of a Windows file.
    if "\r\n" in before and ("\n" not in old_text or old_text not in before):
        old_text, new_text = (re.sub(r"\r?\n", "\r\n", text) for text in (old_text, new_text))
    first = before.find(old_text)
    if not old_text or first < 0:
        hint = "Copy it exactly from read_file, without the line numbers."
        raise InputError(f"old_text is not in {name}.", hint=hint, code="no_match")
    if before.find(old_text, first + 1) >= 0:
        hint = "Include neighbouring lines, so that it occurs once."
        raise InputError(f"old_text occurs more than once in {name}.", hint=hint, code="ambiguous_match")
    return _change(path, name, before, before.replace(old_text, new_text))
