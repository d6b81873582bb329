"""Where each MCP host keeps its servers, and how ampdiff is added there."""

import copy
import json
import os
import re
import shutil
import sys
import time
import tomllib
from collections.abc import Callable, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomlkit

from ampdiff.answers.setup import Installation
from ampdiff.core.errors import DeniedError, InputError
from ampdiff.core.files import write_atomically
from ampdiff.core.notes import Note, error_note, note
from ampdiff.live.readiness import command_faults
from ampdiff.project.consent import pending_trust
from ampdiff.project.names import unknown_name
from ampdiff.project.project import Project
from ampdiff.server.host_variables import merged_variables, secret_names, toolchain_variables
from ampdiff.system.files import application_settings

# Left in an entry, these would make a host dial an address instead of starting the command.
_REMOTE_KEYS = ("type", "url", "headers", "http_headers", "env_http_headers", "bearer_token_env_var")


def _folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)


def _claude_desktop_file() -> Path:
    """The Windows Store build reads a private copy of the settings folder."""
    packaged = _folder("LOCALAPPDATA", "AppData/Local") / "Packages/Claude_pzs8sxrjxfjjc"
    folder = packaged / "LocalCache/Roaming" if packaged.is_dir() else application_settings()
    return folder / "Claude/claude_desktop_config.json"


@dataclass(frozen=True)
class Host:
    title: str
    #: The table of servers.
    key: str
    user_file: Callable[[], Path]
    #: Inside the project. Hosts without one get the user's file.
    project_file: str | None = None
    names_transport: bool = False


HOSTS = {
    "claude-desktop": Host("Claude Desktop", "mcpServers", _claude_desktop_file),
    "claude-code": Host(
        "Claude Code",
        "mcpServers",
        lambda: _folder("CLAUDE_CONFIG_DIR", "") / ".claude.json",
        ".mcp.json",
        True,
    ),
    "cursor": Host("Cursor", "mcpServers", lambda: Path.home() / ".cursor/mcp.json", ".cursor/mcp.json"),
    "vscode": Host(
        "VS Code", "servers", lambda: application_settings() / "Code/User/mcp.json", ".vscode/mcp.json", True
    ),
    "codex": Host("Codex", "mcp_servers", lambda: _folder("CODEX_HOME", ".codex") / "config.toml"),
}


@dataclass(frozen=True)
class _Entry:
    """One server in one host's file."""

    path: Path
    key: str
    name: str
    fields: dict[str, Any]

    @property
    def _is_toml(self) -> bool:
        return self.path.suffix == ".toml"

    def as_text(self) -> str:
        alone = {self.key: {self.name: self.fields}}
        return (
            tomlkit.dumps(alone).strip() if self._is_toml else json.dumps(alone, indent=2, ensure_ascii=False)
        )

    def added_to(self, text: str) -> str:
        """The same text if it has this entry already."""
        before = tomllib.loads(text) if self._is_toml else json.loads(text.strip() or "{}")
        if (wanted := self._merged(copy.deepcopy(before))) == before:
            return text
        if self._is_toml:
            return self._edited_toml(text, wanted)
        indent = re.search(r'^[ \t]+(?=")', text, re.MULTILINE)
        return json.dumps(wanted, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"

    def displaces(self, text: str) -> str | None:
        """The other project that has this name in the file. One that has moved away needs it no more."""
        document = tomllib.loads(text) if self._is_toml else json.loads(text.strip() or "{}")
        other = _served_config(_table(_table(document, self.key), self.name))
        is_another = other and other != _served_config(self.fields) and Path(other).is_file()
        return other if is_another else None

    def _merged(self, document: Any) -> Any:
        """Keys and variables that a person added to the entry stay."""
        entry = _table(_table(_mapping(document, "the file"), self.key), self.name)
        for key in set(_REMOTE_KEYS).intersection(entry).difference(self.fields):
            del entry[key]
        entry.update({key: value for key, value in self.fields.items() if key != "env"})
        if "env" in self.fields:
            variables = _table(entry, "env")
            variables.update(merged_variables(variables, self.fields["env"]))
        return document

    def _edited_toml(self, text: str, wanted: dict[str, Any]) -> str:
        """tomlkit keeps comments, but can misplace keys in a table that is written in pieces, so check its work."""
        appended = f"{text}\n{self.as_text()}\n" if text else f"{self.as_text()}\n"
        with suppress(tomllib.TOMLDecodeError):
            if tomllib.loads(appended) == wanted:
                return appended
        edited = tomlkit.dumps(self._merged(tomlkit.parse(text)))
        if tomllib.loads(edited) != wanted:
            raise ValueError("an edit would disturb other settings")
        return edited


def _mapping(value: Any, what: str) -> MutableMapping[str, Any]:
    if not isinstance(value, MutableMapping):
        raise ValueError(f"{what} is not a table of settings")
    return value


def _table(parent: MutableMapping[str, Any], key: str) -> MutableMapping[str, Any]:
    if parent.get(key) is None:
        parent[key] = {}
    return _mapping(parent[key], repr(key))


def install(
    project: Project,
    host_name: str,
    *,
    name: str,
    flags: Sequence[str],
    for_user: bool,
    print_only: bool,
    confirm: Callable[[str], bool],
) -> Installation:
    """Add an entry that starts this installation's server for this project. `flags` go to `ampdiff mcp`."""
    host = HOSTS[host_name := _known_host(host_name)]
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,24}", name):
        hint = "Use up to 24 letters, digits, - and _. Hosts put it in front of each tool's name."
        raise InputError(f"{name[:60]!r} cannot name a server.", hint=hint, code="bad_arguments")
    if project.config_path and not project.config_path.is_file():
        raise InputError(
            f"There is no file {project.config_path}.", hint="Check --config.", code="bad_config"
        )
    path = project.root / host.project_file if host.project_file and not for_user else host.user_file()
    fields = ({"type": "stdio"} if host.names_transport else {}) | _launch(project, flags)
    entry = _Entry(path, host.key, name, fields)
    answer = Installation(host=host_name, path=str(path), name=name, entry=fields, host_title=host.title)
    if print_only:
        return replace(answer, printed=entry.as_text())
    if "--demo" not in flags:
        project.ask_trust()
    if host.project_file and not for_user:
        _confirm_outside(project, path, confirm)
    changed, backup = _write(entry, confirm)
    return replace(
        answer,
        changed=changed,
        backup=str(backup) if backup else None,
        caveats=tuple(_warnings(project, flags)),
    )


def _known_host(typed: str) -> str:
    by_letters = {name.replace("-", ""): name for name in HOSTS}
    if name := by_letters.get(re.sub(r"[-_ ]", "", typed.lower())):
        return name
    raise unknown_name("host", typed, HOSTS)


def _launch(project: Project, flags: Sequence[str]) -> dict[str, Any]:
    """Hosts start a server in any folder, with no PATH to speak of. -P keeps that folder's modules out."""
    config = ["--config", str(project.config_path)] if project.config_path and "--demo" not in flags else []
    launch = {"command": sys.executable, "args": ["-P", "-m", "ampdiff", "mcp", *config, *flags]}
    variables = toolchain_variables(project) if config else {}
    return launch | {"env": variables} if variables else launch


def _confirm_outside(project: Project, path: Path, confirm: Callable[[str], bool]) -> None:
    """A clone could bring a link that leads this entry into any other file of settings."""
    target = path.resolve()
    if not (target.is_relative_to(project.root) or confirm(f"{path} is a link to {target}. Write there?")):
        hint = "Delete that link, or pass --yes to write through it."
        raise DeniedError(f"{path} leads out of the project.", hint=hint, code="outside_project")


def _spare_other(entry: _Entry, text: str, confirm: Callable[[str], bool]) -> None:
    other = entry.displaces(text)
    if other and not confirm(f"{entry.name!r} in {entry.path} serves {other}. Replace it?"):
        raise DeniedError(
            f"{entry.name!r} in {entry.path} serves {other}, and was left as it is.",
            hint="Give this bench its own entry with --name, or pass --yes to replace that one.",
            code="entry_exists",
        )


def _served_config(fields: Any) -> str | None:
    arguments = fields.get("args")
    if isinstance(arguments, list) and "--config" in arguments[:-1]:
        return str(arguments[arguments.index("--config") + 1])
    return None


def _write(entry: _Entry, confirm: Callable[[str], bool]) -> tuple[bool, Path | None]:
    """Whether the file changed, and where its earlier content is."""
    path = entry.path.resolve()  # a link into a dotfiles repository stays a link
    try:
        before = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
        if (after := entry.added_to(before)) == before:
            return False, None
        _spare_other(entry, before, confirm)
        backup = _back_up(path) if path.exists() else None
        # JSON may hold half of a surrogate pair, which goes back as the escape that it came as.
        write_atomically(path, after.encode(errors="backslashreplace"))
    except (OSError, ValueError, RecursionError, tomlkit.exceptions.TOMLKitError) as error:
        fault = (
            f"cannot be changed ({error.strerror})"
            if isinstance(error, OSError)
            else f"cannot be parsed ({error})"
        )
        raise InputError(
            f"{entry.path} {fault}, so it was left alone.",
            hint=f"Add this to it yourself:\n{entry.as_text()}",
            code="bad_host_file",
        ) from None
    return True, backup


def _back_up(path: Path) -> Path:
    backup = path.with_name(f"{path.name}.{time.strftime('%Y%m%d-%H%M%S')}.bak")
    while backup.exists():
        backup = backup.with_stem(f"{backup.stem}+")
    return Path(shutil.copy2(path, backup))


def _warnings(project: Project, flags: Sequence[str]) -> list[Note]:
    if "--demo" in flags:
        return []
    if project.config_path is None:
        return [note("no_config")]
    try:
        variables = sorted(secret_names(project.config.settings.model_dump(exclude_unset=True)))
    except InputError as error:
        return [note("broken_config", error=error_note(error))]
    caveats = [note("variables_dropped", names=tuple(variables))] if variables else []
    faults = (fault for _, fault in command_faults(project) if fault and fault.code == "cannot_start")
    if fault := next(faults, None):
        caveats.append(note("host_lacks_program", error=error_note(fault)))
    return [*caveats, note("not_yet_trusted")] if pending_trust(project) else caveats
