"""PlatformIO: `platformio.ini`."""

import configparser
import re
from contextlib import suppress
from pathlib import Path, PurePosixPath

from ampdiff.toolchains.base import (
    NO_PORT,
    Ask,
    Need,
    Recipe,
    Toolchain,
    built_image,
    flash_port,
    only,
    read,
)

_FILE = "platformio.ini"
#: Upload protocols that use a debug probe or USB, and no serial port.
_PORTLESS = re.compile(r"stlink|jlink.*|cmsis-dap|nrfjprog|dfu|atmel-ice|usbasp|usbtiny|picotool|teensy-.*")


def _settings(folder: Path) -> configparser.ConfigParser:
    settings = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=("#", ";"))
    with suppress(configparser.Error):
        settings.read_string(read(folder / _FILE))
        for pattern in _listed(settings.get("platformio", "extra_configs", fallback="")):
            with suppress(ValueError, NotImplementedError):  # a full path
                for extra in sorted(folder.glob(pattern)):
                    settings.read_string(read(extra))
    return settings


def _listed(value: str) -> list[str]:
    return [name.strip() for name in re.split(r"[,\n]", value) if name.strip()]


def _option(settings: configparser.ConfigParser, environment: str, key: str) -> str | None:
    """Look in the environment, in what it extends, then in `[env]`. A value with a variable in it is unknown."""
    sections = [f"env:{environment}"]
    for section in sections:
        parents = _listed(settings.get(section, "extends", fallback=""))
        sections += [parent for parent in reversed(parents) if parent not in sections]
    values = (settings.get(section, key, fallback="") for section in [*sections, "env"])
    value = next(filter(None, values), None)
    return None if value is None or "${" in value else value


def _recipe(folder: Path, ask: Ask) -> Recipe:
    settings = _settings(folder)
    every = [name.removeprefix("env:") for name in settings.sections() if name.startswith("env:")]
    defaults = _listed(settings.get("platformio", "default_envs", fallback=""))
    choices = [name for name in defaults if name in every] or every
    name = ask(
        Need(topic="board", prompt="The environment to measure", stated=only(choices), choices=choices)
    )
    run = ["pio", "run", "-e", name]
    upload = [*run, "-t", "upload"]
    if not _PORTLESS.fullmatch(_option(settings, name, "upload_protocol") or ""):
        port = ask(flash_port(_option(settings, name, "upload_port")))
        upload += [] if port == NO_PORT else ["--upload-port", port]
    # Default targets such as `upload, monitor` would flash in the build, and never end.
    build = [*run, "-t", "buildprog"] if _option(settings, name, "targets") else run
    return Recipe(build=[build], flash=[upload], image=built_image(ask, _image(settings, name)))


def _image(settings: configparser.ConfigParser, environment: str) -> str | None:
    workspace = settings.get("platformio", "workspace_dir", fallback=".pio")
    builds = settings.get("platformio", "build_dir", fallback=f"{workspace}/build")
    if "$" in builds or builds.startswith("~"):
        return None
    name = "program" if _option(settings, environment, "platform") == "native" else "firmware.elf"
    return str(PurePosixPath(builds, environment, name))


TOOLCHAIN = Toolchain("PlatformIO", lambda folder: (folder / _FILE).is_file(), _recipe)
