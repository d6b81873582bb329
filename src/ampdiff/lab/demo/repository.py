"""The demo's firmware: a sensor beacon with one bad commit in its history."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from ampdiff.project.checkout.commands import run_command
from ampdiff.project.checkout.git import run_git

GOOD_TAG = "v1.0"
BRANCH = "main"

_CONFIG = """\
# Everything here is simulated: the meters, the board and its toolchain.
[meters.main]
driver = "sim"
description = "whole beacon"
state_file = "main.board"

[meters.sensor]
driver = "sim"
description = "its humidity sensor"
state_file = "sensor.board"
fed_by = "main"

[battery]
cell = "cr2032"

[device]
build = {build}
flash = {flash}
image = "build/image.json"
settle_s = 0.1
measure_s = 1.4
"""
_MODES = {"normal": "advertises and samples", "silent": "radio off", "pairing": "advertises twice as often"}

_SOURCES = {
    "src/main.c": "int main(void) {\n    radio_start();\n    sensor_start();\n    for (;;) sleep_until_event();\n}\n",
    "src/radio.c": "#define ADVERTISE_MS 100\n#define PACKET_BYTES 100\n\n"
    'void on_advertise(void) {\n    radio_send("beacon", reading);\n}\n',
    "src/sensor.c": "#define SAMPLE_MS 200\n\nvoid on_sample(void) {\n    sensor_power_up();\n"
    "    reading = sensor_read();\n    sensor_power_down();\n}\n",
    "README.md": "A simulated humidity beacon, made by `ampdiff demo`.\n",
    ".gitignore": "build/\n*.board\nreport.html\n",
}

#: Each commit's subject, and its edit: in a file, old text and new. The fifth forgets to power the sensor down.
_HISTORY = [
    ("Name the beacon after its room", "src/radio.c", '"beacon"', "room_name"),
    ("Start the watchdog at boot", "src/main.c", "    radio_start", "    watchdog_start();\n    radio_start"),
    ("Advertise the battery level", "src/radio.c", "reading)", "reading, battery_level)"),
    ("Describe the wiring", "README.md", "`.\n", "`.\nThe sensor has a rail of its own.\n"),
    (
        "Retry a failed sensor read",
        "src/sensor.c",
        "read();\n    sensor_power_down();",
        "read_with_retries(3);",
    ),
    ("Round the humidity to whole percent", "src/radio.c", "reading,", "rounded(reading),"),
    ("Log the cause of a reset", "src/main.c", "    watchdog", "    log_reset_cause();\n    watchdog"),
    ("Say which cell to use", "README.md", "own.\n", "own. It runs on a CR2032.\n"),
]


def _toolchain(*arguments: str) -> list[str]:
    return [sys.executable, "-I", "-S", "toolchain.py", *arguments]


def _config() -> str:
    def listed(*arguments: str) -> str:
        return json.dumps(_toolchain(*arguments), ensure_ascii=False)

    return _CONFIG.format(build=listed("build"), flash=listed("flash")) + "".join(
        f'\n[device.modes.{name}]\ndescription = "{text}"\ncommand = {listed("mode", name)}\n'
        for name, text in _MODES.items()
    )


def _git(folder: Path, *arguments: str) -> None:
    """Whatever identity, signing and hooks the user has set up, or has not."""
    settings = ["user.name=ampdiff demo", "user.email=demo@example.invalid", "commit.gpgSign=false"]
    settings += [
        "tag.gpgSign=false",
        f"core.hooksPath={os.devnull}",
        "core.fsmonitor=false",
        "maintenance.auto=false",
    ]
    run_git(folder, *(part for setting in settings for part in ("-c", setting)), *arguments)


def make_repository(folder: Path) -> None:
    toolchain = files(__package__).joinpath("toolchain.py").read_text(encoding="utf-8")
    (folder / "src").mkdir()
    for name, text in (_SOURCES | {"toolchain.py": toolchain, "ampdiff.toml": _config()}).items():
        (folder / name).write_text(text, encoding="utf-8")
    _git(folder, "init", "--template=", f"--initial-branch={BRANCH}")
    _git(folder, "add", "--force", ".")
    _git(folder, "commit", "-m", "Release 1.0")
    _git(folder, "tag", GOOD_TAG)
    for subject, name, old, new in _HISTORY:
        path = folder / name
        path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
        _git(folder, "commit", "--all", "-m", subject)


def check_out(folder: Path, ref: str) -> None:
    _git(folder, "checkout", "--quiet", ref)


@contextmanager
def longer_packet(folder: Path) -> Iterator[None]:
    """Make an edit that is not committed, and take it back."""
    path = folder / "src/radio.c"
    original = path.read_bytes()
    path.write_bytes(original.replace(b"PACKET_BYTES 100", b"PACKET_BYTES 175"))
    try:
        yield
    finally:
        path.write_bytes(original)


def load_board(folder: Path, log: Path) -> None:
    """As if the board came with the checkout's firmware on it."""
    for action in ("build", "flash"):
        run_command(_toolchain(action), folder=folder, project_root=folder, log=log, timeout_s=60)
