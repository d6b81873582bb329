"""The demo's stand-in for a compiler and a flasher: `toolchain.py build`, `flash` or `mode NAME`.

It turns the pretend firmware into what a simulated board draws, and needs only the standard library.
"""

import json
import os
import re
import sys
from pathlib import Path
from typing import Any

IMAGE = Path("build/image.json")
_BYTE_S = 8e-6


def advertising(period_s: float, transmit_s: float) -> list[dict[str, float]]:
    """The processor runs before and after the radio transmits."""
    return [
        {"period_s": period_s, "duration_s": transmit_s + 0.0016, "current_a": 0.6e-3},
        {"period_s": period_s, "duration_s": transmit_s, "current_a": 4.45e-3, "offset_s": 0.001},
    ]


def build() -> None:
    source = "\n".join(path.read_text(encoding="utf-8") for path in sorted(Path("src").glob("*.c")))
    milliseconds = {name: int(value) for name, value in re.findall(r"#define (\w+)_MS (\d+)", source)}
    sensor_asleep_a = 1.5e-6 if "sensor_power_down();" in source else 68e-6
    sensor = {
        "period_s": milliseconds["SAMPLE"] / 1000,
        "duration_s": 0.002,
        "current_a": 1.2e-3,
        "offset_s": 0.04,
    }
    transmit_s = _BYTE_S * int(re.findall(r"#define PACKET_BYTES (\d+)", source)[0])
    period_s = milliseconds["ADVERTISE"] / 1000
    radio = advertising(period_s, transmit_s)
    fast_radio = advertising(period_s / 2, transmit_s)
    modes = {"normal": {}, "silent": {"wakes": [sensor]}, "pairing": {"wakes": [*fast_radio, sensor]}}
    rails = {
        "main": {"sleep_current_a": 2.5e-6 + sensor_asleep_a, "wakes": [*radio, sensor], "modes": modes},
        "sensor": {"sleep_current_a": sensor_asleep_a, "wakes": [sensor]},
    }
    IMAGE.parent.mkdir(exist_ok=True)
    IMAGE.write_text(json.dumps(rails), encoding="utf-8")


def state_file(rail: str) -> Path:
    """The board is the bench's, whichever checkout is being measured."""
    return Path(os.environ["AMPDIFF_PROJECT"], f"{rail}.board")


def load(rail: str, state: dict[str, Any]) -> None:
    state_file(rail).write_text(json.dumps(state), encoding="utf-8")


def main(action: str, mode: str = "") -> None:
    if action == "build":
        build()
    elif action == "flash":
        for rail, state in json.loads(IMAGE.read_bytes()).items():
            load(rail, state)
    else:
        load("main", json.loads(state_file("main").read_bytes()) | {"mode": mode})


if __name__ == "__main__":
    main(*sys.argv[1:])
