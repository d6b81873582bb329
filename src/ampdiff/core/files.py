"""Where ampdiff keeps a user's state, and how it writes files that others read."""

import hashlib
import os
import uuid
from pathlib import Path
from typing import Any

from ampdiff.system.files import move


def user_folder() -> Path:
    """Found from the home folder alone, since MCP hosts drop most environment variables."""
    return Path.home() / ".ampdiff"


def write_atomically(path: Path, content: str | bytes) -> None:
    """Readers see the old file or the new one, never a part. An existing file keeps its permissions."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        with draft.open("wb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        move(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def digest(text: str) -> str:
    """Stands for a text in a file's name, or wherever only its sameness matters."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def known_fields(kind: Any, stored: dict[str, Any]) -> dict[str, Any]:
    """The keys that a dataclass has. A newer version may have stored more."""
    return {key: value for key, value in stored.items() if key in kind.__dataclass_fields__}


def links_in(folder: Path) -> list[Path]:
    """The folder itself if it is a link, or else the links directly in it."""
    if folder.is_symlink():
        return [folder]
    try:
        with os.scandir(folder) as entries:
            return [Path(entry.path) for entry in entries if entry.is_symlink()]
    except OSError:
        return []
