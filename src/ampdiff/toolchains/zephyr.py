"""Zephyr and the nRF Connect SDK: a `prj.conf`, here or in `app`."""

from pathlib import Path

from ampdiff.toolchains.base import (
    NO_PORT,
    Ask,
    Need,
    Recipe,
    Toolchain,
    first_match,
    flash_port,
    read,
    without_comments,
)

_ADVICE = (
    'To let a bisect follow changes to west.yml, start `build` with the step ["west", "update"].',
    'In `flash`, "--dev-id" chooses among debug probes, and an ESP32 needs "--esp-device" and its port.',
)


def _application(folder: Path) -> Path | None:
    return next((each for each in (folder, folder / "app") if (each / "prj.conf").is_file()), None)


def _workspace(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if (each / ".west").is_dir()), None)


def _west_setting(folder: Path, key: str) -> str | None:
    """Give one from the workspace's `[build]`."""
    workspace = _workspace(folder)
    text = read(workspace / ".west/config") if workspace else ""
    section = first_match(r"(?s)^\[build\](.*?)(?:^\[|\Z)", text) or ""
    return first_match(rf"^{key}[ \t]*=[ \t]*(\S+)", section)


def _stated_board(folder: Path, application: Path) -> str | None:
    caches = (read(each / "build/CMakeCache.txt") for each in (folder, application))
    lists = without_comments(read(application / "CMakeLists.txt"))
    return (
        first_match(r"^CACHED_BOARD:STRING=(\S+)", *caches)
        or first_match(r'(?i)\bset\s*\(\s*BOARD\s+"?([\w/@.-]+)', lists)
        or _west_setting(folder, "board")
    )


def _uses_sysbuild(folder: Path, application: Path) -> bool:
    """The nRF Connect SDK uses it unasked."""
    if setting := _west_setting(folder, "sysbuild"):
        return setting.casefold() in ("true", "yes", "on", "1")
    signs = [application / "sysbuild.conf", application / "sysbuild.cmake", folder / "build/domains.yaml"]
    if workspace := _workspace(folder):
        signs.append(workspace / "nrf/sysbuild")
    return any(sign.exists() for sign in signs)


def _recipe(folder: Path, ask: Ask) -> Recipe:
    application = _application(folder) or folder
    prompt = "The board, as `west boards` names it"
    board = ask(Need(topic="board", prompt=prompt, stated=_stated_board(folder, application)))
    # A clean checkout has no cache to remember the board.
    build = ["west", "build", "-b", board, "-p", "auto", "-d", "build"]
    products = "build"
    if _uses_sysbuild(folder, application):
        build.append("--sysbuild")
        products = f"build/{application.name}"
    if application != folder:
        build.append(application.name)
    flash = ["west", "flash", "-d", "build"]
    # Most other boards are flashed through a debug probe.
    if "esp32" in board and (port := ask(flash_port())) != NO_PORT:
        flash += ["--esp-device", port]
    return Recipe(build=[build], flash=[flash], image=f"{products}/zephyr/zephyr.elf", advice=_ADVICE)


TOOLCHAIN = Toolchain("Zephyr", lambda folder: _application(folder) is not None, _recipe)
