"""Names of the files that a model is kept from."""

from collections.abc import Iterable
from pathlib import Path, PurePath

from ampdiff.project.settings.location import CONFIG_NAME

#: Where users keep secrets: environment files, and MCP hosts' settings with the backups made of them.
SECRET_FILES = (
    *(".env", ".env.*", "*.env", ".envrc"),
    *(".mcp.json*", "mcp.json*", "mcp_config.json*", "claude_desktop_config.json*", ".claude.json*"),
    *(".claude", ".codex", ".cursor", ".gemini"),
)
#: The file tools never read, list or write these: secrets, limits and history.
PROTECTED = (CONFIG_NAME, ".git", ".ampdiff", *SECRET_FILES)


def plain_names(path: Path, root: Path) -> list[str]:
    """The parts of a path below `root`, or all of them, as any file system would read them."""
    parts = path.relative_to(root).parts if path.is_relative_to(root) else path.parts[1:]
    # Windows ignores trailing dots and spaces and what follows a colon; macOS and Windows ignore case.
    return [part.partition(":")[0].rstrip(". ").casefold() or "_" for part in parts]


def matches(path: Path, root: Path, patterns: Iterable[str]) -> bool:
    names = [PurePath(name) for name in plain_names(path, root)]
    return any(name.match(pattern) for pattern in patterns for name in names)
