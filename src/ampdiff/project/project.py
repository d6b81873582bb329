"""One configuration file, and the meters, sessions and folders that go with it.

The settings and the recorders are imported on use, since reading a file needs neither.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ampdiff.core.errors import DeniedError, InputError
from ampdiff.core.files import links_in, user_folder
from ampdiff.core.grants import Grant, UntrustedError, is_trusted
from ampdiff.project.names import unknown_name
from ampdiff.project.protected import SECRET_FILES, matches
from ampdiff.project.settings.location import CONFIG_NAME, find_config
from ampdiff.store.sessions import Store

if TYPE_CHECKING:
    from ampdiff.project.settings.config import Config
    from ampdiff.recorder.client import MeterLink, RecorderLink
    from ampdiff.recorder.control import Status

_RING_EVERY_S = 15
_SESSIONS = "sessions"


class Project:
    def __init__(self, config_path: str | os.PathLike[str] | None = None) -> None:
        """Nothing is read or made until it is needed."""
        found = find_config(Path.cwd()) if config_path is None else Path(config_path).expanduser()
        self.config_path = found and found.resolve()
        home = user_folder().resolve()
        is_personal = self.config_path is None or self.config_path.parent == home
        self.root = (
            Path.cwd().resolve() if self.config_path is None or is_personal else self.config_path.parent
        )
        self._is_personal = is_personal
        self._data_folder = home if is_personal else self.root / ".ampdiff"
        #: Where the file was found. It differs from the root if the file is a link.
        self._found_in = self.root if found is None or is_personal else found.absolute().parent.resolve()
        #: Asks a person to trust the project, where there is one to ask.
        self.ask_trust: Callable[[], object] = lambda: None
        #: Whether it is served with --read-only.
        self.read_only = False
        self._loaded: tuple[object, Config] | None = None
        self._used: dict[str, MeterLink] = {}

    @property
    def config(self) -> Config:
        """As the file is now. Raises `InputError` while the file is broken."""
        from ampdiff.project.settings.config import Config, load_config

        try:
            stamp: object = self.config_path and self.config_path.read_bytes()
        except OSError:
            stamp = object()
        if self._loaded is None or self._loaded[0] != stamp:
            self._loaded = stamp, load_config(self.config_path) if self.config_path else Config()
        return self._loaded[1]

    def grants(self) -> list[Grant]:
        """All that needs trust, whether it has it or not."""
        if self.config_path is None:
            return []
        from ampdiff.project.trust import table_grants

        outside = [
            self._folders_grant(),
            self._root_grant(),
            *map(self._storage_grant, self._storage_links()),
        ]
        return table_grants(self.config_path, self.config) + [grant for grant in outside if grant]

    def require(self, grant: Grant | None) -> None:
        """Raise `UntrustedError` unless a person has agreed to this, or does so now."""
        if grant and not is_trusted(grant):
            self.ask_trust()
            if not is_trusted(grant):
                raise UntrustedError(grant)

    def require_table(self, find: Callable[[Path, Config], Grant | None]) -> None:
        """As `require`, for one of the functions in `project.trust`."""
        if self.config_path:
            self.require(find(self.config_path, self.config))

    def admit_meters(self, meter: str | None = None) -> None:
        """Raise `DeniedError` unless this meter, or all, may be opened."""
        from ampdiff.recorder.admission import admit, meter_grant

        for each in self.config.meters.values():
            if meter in (None, each.name):
                self.require(meter_grant(each))
                admit(each, read_only=self.read_only)

    @property
    def data_folder(self) -> Path:
        """A clone can bring this folder along, with links in it that lead our writes to the user's files."""
        if not self._is_personal:
            self.require(self._root_grant())
            storage = self._storage_links()
            for link in storage:
                self.require(self._storage_grant(link))
            for link in links_in(self._data_folder.resolve() if storage else self._data_folder):
                if not (link.name == _SESSIONS and link.is_dir()):
                    hint = (
                        "Delete that link."
                        if link.exists()
                        else "Delete it, or connect the disk that it leads to."
                    )
                    message = f"{link} is a link, and ampdiff keeps no data through one."
                    raise DeniedError(message, hint=hint, code="outside_project")
        return self._data_folder

    def _storage_links(self) -> list[Path]:
        """A user may well keep sessions on a larger disk."""
        folders = (self._data_folder, self._data_folder / _SESSIONS)
        return [folder for folder in folders if folder.is_symlink() and folder.is_dir()]

    def _storage_grant(self, link: Path) -> Grant | None:
        name = link.relative_to(self._data_folder.parent).as_posix()
        keys = {"folder": str(link.resolve())}
        effect = "is a link, and keeps data elsewhere"
        return Grant(self.config_path, name, effect, keys) if self.config_path else None

    @property
    def store(self) -> Store:
        return Store(self.data_folder / _SESSIONS)

    def make_data_folder(self) -> Path:
        """The data folder, which git is told to ignore."""
        if not (ignore := self.data_folder / ".gitignore").exists():
            self.data_folder.mkdir(parents=True, exist_ok=True)
            ignore.write_text("*\n", encoding="utf-8")
        return self.data_folder

    def links(self, meter: str | None = None, *, use: bool = True, patient: bool = True) -> list[MeterLink]:
        """Link to one meter's recorder, or to all. `use=False` only looks, and keeps none of them alive."""
        from ampdiff.recorder.client import MeterLink

        meters = self.config.meters
        if not meters:
            if self.config_path:
                hint = 'Add a table such as [meters.main] with driver = "sim", or your meter\'s driver.'
                raise InputError(f"{self.config_path} has no meter.", hint=hint, code="no_meters")
            hint = "Run `ampdiff init` in your project, or try `ampdiff demo`."
            raise InputError(f"No {CONFIG_NAME} was found.", hint=hint, code="no_meters")
        if meter is not None and meter not in meters:
            raise unknown_name("meter", meter, meters)
        if use:
            self.admit_meters(meter)
        links = {name: MeterLink(meters[name], patient=patient) for name in ([meter] if meter else meters)}
        self._used |= links if use else {}
        return list(links.values())

    def recorders(self) -> list[RecorderLink]:
        """Those that run for this project, whatever has become of its configuration since they started."""
        from ampdiff.recorder.client import running_recorders

        return [link for link, status in running_recorders().items() if self._started(link, status)]

    def _started(self, link: RecorderLink, status: Status) -> bool:
        from ampdiff.recorder.control import folder_identity

        if status.config_path == str(self.config_path):
            return True
        if self.config_path is None or Path(status.config_path).exists():
            return False
        # Its file is gone from there, so this may be the same project under a new name, or on another disk.
        if status.folder_id and status.folder_id == folder_identity(self.config_path.parent):
            return True
        with suppress(InputError):
            return any(meter.device == link.control.device for meter in self.config.meters.values())
        return False

    def keep_recorders(self) -> None:
        """For a long-lived client: recorders that it has used stay, with their last hour, until it ends."""

        def ring() -> None:
            while True:
                time.sleep(_RING_EVERY_S)
                for link in list(self._used.values()):
                    link.ring()

        threading.Thread(target=ring, name="keep recorders", daemon=True).start()

    def readable_path(self, typed: str, *, confined: bool) -> Path:
        """Resolve `~` and links. A `confined` path starts at the project's root, and must stay inside it."""
        try:
            path = ((self.root if confined else Path.cwd()) / Path(typed).expanduser()).resolve()
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"{typed[:200]!r} is not a usable path.", hint="Check its spelling.") from error
        if confined:
            self._require_inside(path, typed)
            if matches(path, self.root, SECRET_FILES):
                hint = "It may hold secrets. Ask the user."
                raise DeniedError(f"{typed[:200]} is protected.", hint=hint, code="protected_path")
        return path

    def _require_inside(self, path: Path, typed: str) -> None:
        # Some MCP hosts start a server in the file system's root, which is nobody's project.
        if self.root != self.root.parent and path.is_relative_to(self.root):
            if not path.is_relative_to(self._found_in):
                self.require(self._root_grant())
        elif any(map(path.is_relative_to, self._allowed_folders())):
            self.require(self._folders_grant())
        else:
            raise DeniedError(
                f"{typed[:200]} is outside the project.",
                hint=f"Copy the file into {self.root}, or have the operator add its folder to `allow` under"
                f" [files] in {CONFIG_NAME}.",
                code="outside_project",
            )

    def _allowed_folders(self) -> list[Path]:
        allowed = self.config.settings.files.allow
        return [(self.root / Path(folder).expanduser()).resolve() for folder in allowed]

    def _folders_grant(self) -> Grant | None:
        from ampdiff.project.trust import folders_grant

        outside = [folder for folder in self._allowed_folders() if not folder.is_relative_to(self.root)]
        return folders_grant(self.config_path, outside) if self.config_path else None

    def _root_grant(self) -> Grant | None:
        if self.config_path is None or self.root.is_relative_to(self._found_in):
            return None
        effect = "is a link, and makes another folder the project"
        return Grant(self.config_path, CONFIG_NAME, effect, {"folder": str(self.root)})
