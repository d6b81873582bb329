"""Looks for evidence that `build` and `flash` used the separate checkout in which they ran.

A script can put together the path of the user's own, and would then install the same code at every commit. So the
commands must read this checkout's sources, and `flash` must read the image that was built here.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ampdiff.lab.reads import noting_reads, records_reads
from ampdiff.lab.strays import find_stray
from ampdiff.lab.worktree import Worktree, is_script
from ampdiff.project.project import Project
from ampdiff.project.settings.device import DeviceSettings
from ampdiff.project.settings.location import CONFIG_NAME

#: Names and endings of the files that say how to build.
_RECIPES = {CONFIG_NAME, "Makefile", ".mk", "CMakeLists.txt", "CMakePresets.json", ".cmake", "platformio.ini"}
#: A compiler reads these.
_CODE = {".c", ".cc", ".cpp", ".cxx", ".s", ".asm", ".ino", ".rs", ".zig", ".lua"}
_HEADERS = {".h", ".hpp"}
#: One build often leaves its image in several of these forms, and a flash takes any one.
_IMAGES = {".hex", ".ihx", ".bin", ".elf", ".axf", ".uf2", ".img", ".dfu", ".srec", ".s19", ".soc", ".zip"}
#: In the name of an image that was joined to a boot loader, as Zephyr's `merged.hex` is.
_MERGED = "merged"
#: Running git or a script changes these, whatever is built.
_NO_PRODUCTS = {".git", "__pycache__"}

_OWN_WORD = "set `verify_checkout = false` under [device]"
_IF_THEY_DO = f"If they already do, {_OWN_WORD}."
_WORK_HERE = (
    "Make the commands take their files from the folder in which they run, and not from your own checkout."
)
ADVICE = f"{_WORK_HERE} {_IF_THEY_DO}"

#: The time of change and the size of each file.
Listing = dict[Path, tuple[int, int]]


class Doubt(NamedTuple):
    fact: str
    hint: str = ADVICE


UNRECORDED = Doubt(
    "this file system does not record reads, so nothing shows that the commands use each commit's checkout",
    f"Check that they take their files from the folder in which they run, then {_OWN_WORD}.",
)


class Witness:
    """Watches the commands of the one commit that the worktree now holds."""

    def __init__(self, project: Project, settings: DeviceSettings, worktree: Worktree) -> None:
        self._project, self._settings, self._worktree = project, settings, worktree
        self._clean = listing(worktree.checkout)
        # A link may lead to the user's own files.
        self._own_files = [path for path in self._clean if not path.is_symlink()]
        self._images: list[Path] = []
        self._read_by_build: set[Path] = set()
        self._read_by_flash: set[Path] = set()
        #: The files that the build wrote.
        self.products: list[Path] = []

    @contextmanager
    def building(self) -> Iterator[None]:
        with noting_reads(self._own_files, self._read_by_build):
            yield
        now = listing(self._worktree.checkout)
        self.products = sorted(path for path, stamp in now.items() if self._clean.get(path) != stamp)
        self._images = self._find_images()

    @contextmanager
    def flashing(self) -> Iterator[None]:
        self._read_by_flash.clear()
        with noting_reads([*self._own_files, *self._images], self._read_by_flash):
            yield

    def _find_images(self) -> list[Path]:
        found = [path for path in self.products if path.suffix.lower() in _IMAGES]
        if self._settings.image:
            image = self._worktree.folder / self._worktree.relocated(self._settings.image)
            stem = image.name.partition(".")[0]
            forms = (path for path in found if path.name.partition(".")[0] == stem or _MERGED in path.name)
            found = [image, *forms]
        return [path for path in found if not self._worktree.is_users(path)]

    @property
    def read(self) -> set[str]:
        """The commit's files that either command read, as git names them."""
        return {self._name(path) for path in self._own_files if self._was_read(path)}

    @property
    def unread_code(self) -> set[str]:
        code = (path for path in self._own_files if path.suffix.lower() in _CODE | _HEADERS)
        return {self._name(path) for path in code if not self._was_read(path)}

    def _was_read(self, path: Path) -> bool:
        return path in self._read_by_build or path in self._read_by_flash

    def _name(self, path: Path) -> str:
        return path.relative_to(self._worktree.checkout).as_posix()

    def doubt(self) -> Doubt | None:
        """Give what speaks against the board holding this commit. Ask after the flash."""
        settings = self._settings
        if not settings.verify_checkout:
            return None
        if not records_reads(self._project.make_data_folder()):
            return UNRECORDED
        sources = self._sources()
        is_built = bool(settings.build) or not settings.image
        if is_built and not any(map(self._was_read, sources)):
            command = "build" if settings.build else "flash"
            return Doubt(f"`{command}` read no source file in the checkout in which it ran")
        # Dependency files and debug information name what was compiled.
        if stray := find_stray(self.products, self._worktree.top, self.unread_code):
            return Doubt(f"{stray[0].name} was built from your own {stray[1]}")
        # With no image, the flash builds one itself, or sends the sources as they are.
        if self._read_by_flash.isdisjoint(self._images if self._images or settings.image else sources):
            image = settings.image or "image"
            hint = f"Check that `image` under [device] is the file that is flashed. {ADVICE}"
            return Doubt(f"`flash` did not read the {image} of the checkout in which it ran", hint)
        return None

    def _sources(self) -> list[Path]:
        """List what firmware may be made from. A stray build still reads the checkout's scripts and Makefiles."""
        scripts = {path for path in self._worktree.named_files() if is_script(path)}
        found = [
            path
            for path in self._own_files
            if path not in scripts
            and not path.name.startswith(".")
            and not _RECIPES & {path.name, path.suffix}
        ]
        return found or self._own_files


def listing(folder: Path) -> Listing:
    found = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in _NO_PRODUCTS]
        for path in (Path(parent, name) for name in names):
            if path.is_file():
                status = path.stat()
                found[path] = status.st_mtime_ns, status.st_size
    return found
