"""One configuration file, and the meters, sessions and folders that go with it."""

import os
import threading
import time
from pathlib import Path

from ampdiff.core.errors import DeniedError, InputError
from ampdiff.core.files import user_folder
from ampdiff.project.names import unknown_name
from ampdiff.project.settings.config import CONFIG_NAME, Config, find_config, load_config
from ampdiff.recorder.client import MeterLink, RecorderLink, running_recorders
from ampdiff.store.sessions import Store

_RING_EVERY_S = 15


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
        self.data_folder = home if is_personal else self.root / ".ampdiff"
        self.store = Store(self.data_folder / "sessions")
        self._loaded: tuple[object, Config] | None = None
        self._used: dict[str, MeterLink] = {}

    @property
    def config(self) -> Config:
        """As the file is now. Raises `InputError` while the file is broken."""
        try:
            stamp: object = self.config_path and self.config_path.read_bytes()
        except OSError:
            stamp = object()
        if self._loaded is None or self._loaded[0] != stamp:
            self._loaded = stamp, load_config(self.config_path) if self.config_path else Config()
        return self._loaded[1]

    def make_data_folder(self) -> Path:
        """The data folder, which git is told to ignore."""
        if not (ignore := self.data_folder / ".gitignore").exists():
            self.data_folder.mkdir(parents=True, exist_ok=True)
            ignore.write_text("*\n", encoding="utf-8")
        return self.data_folder

    def links(self, meter: str | None = None, *, use: bool = True, patient: bool = True) -> list[MeterLink]:
        """Link to one meter's recorder, or to all. `use=False` only looks, and keeps none of them alive."""
        meters = self.config.meters
        if not meters:
            if self.config_path:
                hint = 'Add a table such as [meters.main] with driver = "sim", or your meter\'s driver.'
                raise InputError(f"{self.config_path} has no meter.", hint=hint, code="no_meters")
            hint = "Run `ampdiff init` in your project, or try `ampdiff demo`."
            raise InputError(f"No {CONFIG_NAME} was found.", hint=hint, code="no_meters")
        if meter is not None and meter not in meters:
            raise unknown_name("meter", meter, meters)
        links = {name: MeterLink(meters[name], patient=patient) for name in ([meter] if meter else meters)}
        self._used |= links if use else {}
        return list(links.values())

    def recorders(self) -> list[RecorderLink]:
        """Those that run for this project, whatever has become of its configuration since they started."""
        ours = str(self.config_path)
        return [link for link, status in running_recorders().items() if status.config_path == ours]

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
        if confined and not any(map(path.is_relative_to, self.allowed_folders())):
            raise DeniedError(
                f"{typed[:200]} is outside the project.",
                hint=f"Copy the file into {self.root}, or have the operator add its folder to `allow` under"
                f" [files] in {CONFIG_NAME}.",
                code="outside_project",
            )
        return path

    def allowed_folders(self) -> list[Path]:
        allowed = [
            (self.root / Path(folder).expanduser()).resolve() for folder in self.config.settings.files.allow
        ]
        # Some MCP hosts start a server in the file system's root, which is nobody's project.
        return allowed if self.root == self.root.parent else [self.root, *allowed]
