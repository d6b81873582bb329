"""West takes its manifest from a workspace, and not from the checkout in which it runs."""

import configparser
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ampdiff.core.errors import InputError
from ampdiff.project.checkout.git import changed_files, git
from ampdiff.project.settings.device import DeviceSettings

_CONFIG = Path(".west", "config")
_UPDATE = re.compile(r"""\bwest(\.exe)?["']?\s+(-\S+\s+)*update\b""")


@dataclass(frozen=True)
class Workspace:
    """The user's own, whose manifest is in the repository that is being measured."""

    folder: Path
    settings: configparser.ConfigParser

    def mirror(self, folder: Path, variables: Mapping[str, str]) -> dict[str, str]:
        """Make `folder` a workspace like this one. Returns those of `variables` that must differ there."""
        # `west update` then clones from the user's copies, and leaves those as they are.
        self.settings.read_dict({"update": {"path-cache": self.folder.as_posix()}})
        (folder / _CONFIG).parent.mkdir(parents=True, exist_ok=True)
        with (folder / _CONFIG).open("w", encoding="utf-8") as file:
            self.settings.write(file)
        # West prefers this variable to its workspace.
        zephyr = Path(os.path.realpath(base)) if (base := variables.get("ZEPHYR_BASE")) else None
        if zephyr is None or not zephyr.is_relative_to(self.folder):
            return {}
        return {"ZEPHYR_BASE": str(folder / zephyr.relative_to(self.folder))}


def workspace_to_mirror(root: Path, top: Path, device: DeviceSettings) -> Workspace | None:
    """Only where `build` has a `west update`, which is what fills the mirror."""
    if not any(_UPDATE.search(" ".join(step)) for step in device.build_steps):
        return None
    folder = next((each for each in (root, *root.parents) if (each / _CONFIG).is_file()), None)
    if folder is None:
        return None
    settings = configparser.ConfigParser(interpolation=None, allow_no_value=True)
    with suppress(configparser.Error, OSError, ValueError):
        settings.read(folder / _CONFIG, encoding="utf-8")
        if Path(os.path.realpath(folder / settings.get("manifest", "path"))).is_relative_to(top):
            return Workspace(folder, settings)
    return None


def changed_manifests(root: Path, old: str, new: str) -> list[str]:
    """The manifests, and files that they import, which differ between two commits."""
    manifests = set()
    for commit in (old, new):
        with suppress(InputError):  # how git says that it found none
            found = git(root, "grep", "-l", "-z", "-e", "^manifest:", commit, "--", "*.yml", "*.yaml")
            manifests |= {name.removeprefix(f"{commit}:") for name in found.split("\0")}
    changed = changed_files(root, old, new)
    return [name for name in changed if name in manifests or Path(name).name == "west.yml"]
