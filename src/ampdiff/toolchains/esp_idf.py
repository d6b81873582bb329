"""ESP-IDF: a `CMakeLists.txt` that includes its `project.cmake`."""

from pathlib import Path

from ampdiff.toolchains.base import (
    NO_PORT,
    Ask,
    Need,
    Recipe,
    Toolchain,
    built_image,
    first_match,
    flash_port,
    read,
    without_comments,
)

_ADVICE = (
    "Start ampdiff in a terminal that has ESP-IDF's variables, as `export.sh` and `export.bat` set them.",
    "A bisect makes an ignored sdkconfig anew for each commit, so keep your settings in sdkconfig.defaults.",
)


def _lists(folder: Path) -> str:
    return without_comments(read(folder / "CMakeLists.txt"))


def _recipe(folder: Path, ask: Ask) -> Recipe:
    lists = _lists(folder)
    configurations = (read(folder / name) for name in ("sdkconfig", "sdkconfig.defaults"))
    stated = first_match(r'^CONFIG_IDF_TARGET="(\w+)"', *configurations)
    stated = stated or first_match(r'(?i)\bset\s*\(\s*IDF_TARGET\s+"?(\w+)', lists)
    target = ask(Need(topic="board", prompt="The chip, such as esp32c3", stated=stated))
    port = ask(flash_port())
    name = first_match(r'(?i)^\s*project\s*\(\s*"?([\w.+-]+)["\s)]', lists)
    return Recipe(
        build=[["idf.py", "build"]],
        flash=[["idf.py", *([] if port == NO_PORT else ["-p", port]), "flash"]],
        image=built_image(ask, name and f"build/{name}.bin"),
        # A clean checkout has no sdkconfig to say it, and would be built for the first ESP32.
        env={"IDF_TARGET": target},
        advice=_ADVICE,
    )


TOOLCHAIN = Toolchain("ESP-IDF", lambda folder: "tools/cmake/project.cmake" in _lists(folder), _recipe)
