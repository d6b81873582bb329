"""Captures from public projects, against figures that were computed independently."""

import base64
import json

import pytest
from pytest import approx
from support.captures import load

from ampdiff.core.errors import InputError

FOLDERS = [
    "ppk2-script-csv",
    "otii-csv",
    "jls",
    "lpm01a-csv",
    "eembc-bin",
    "mlperf-json",
    "shelly-csv",
    "home-assistant-csv",
]


def figures(trace):
    found = {"duration_s": trace.duration_s, "samples": trace.stats(trace.quantity).samples}
    for quantity in ("current_a", "voltage_v", "power_w"):
        stats = trace.stats(quantity)
        found |= {
            f"{name}_{quantity}": getattr(stats, name) if stats else None for name in ("mean", "min", "max")
        }
    return found | {
        "charge_c": trace.stats("current_a").integral,
        "energy_j": trace.stats("power_w").integral,
    }


@pytest.mark.parametrize("folder", FOLDERS)
def test_real_captures_match(traces, folder):
    files = json.loads((traces / "expected.json").read_bytes())["files"]
    assert {name.split("/")[0] for name in files} == set(FOLDERS)
    for name, expected in files.items():
        if not name.startswith(f"{folder}/"):
            continue
        loaded = load(traces / name, units={"energy": "kWh"} if folder == "home-assistant-csv" else {})
        found = figures(loaded.trace) | {"sample_rate_hz": loaded.capture.info.rate_hz}
        for key in found.keys() & expected.keys():
            assert found[key] == (expected[key] and approx(expected[key], rel=1e-3)), (name, key)
        for marker, window in (
            zip(loaded.capture.markers, expected["windows"], strict=True) if "windows" in expected else ()
        ):
            energy_j = loaded.trace.window(marker.time_s, marker.end_s).stats("power_w").integral
            assert energy_j == approx(window["energy_j"], rel=1e-3)


def test_a_cut_jls_is_refused_or_said_to_be_repaired(traces, file):
    """This cut crashes pyjls 0.17, and 0.19 repairs it."""
    whole = (traces / "jls" / "ble-advertising-event.jls").read_bytes()
    try:
        assert "was not closed" in load(file(whole[:93_062], "cut.jls")).warnings
    except InputError as error:
        assert error.code == "damaged_file"


def high_lines(word):
    return sum(1 << line for line in range(8) if word >> 2 * line & 2)


def test_files_written_by_nordics_own_code(vectors, file):
    known = json.loads((vectors / "ppk2-files.json").read_bytes())
    for entry, name in [*((entry, "a.ppk2") for entry in known["ppk2"]), (known["legacy_ppk"], "a.ppk")]:
        paths = [file(base64.b64decode(entry["base64"]), name)]
        paths += [file(text, f"{at}.csv") for at, text in enumerate(entry.get("csv", ()))]
        for path in paths:
            timed = path.suffix != ".csv" or "Timestamp" in path.read_text(encoding="utf-8")
            loaded = load(path, rate_hz=None if timed else entry["samples_per_second"])
            assert loaded.column() * 1e6 == approx(entry["current_uA"], rel=1e-6, abs=1e-3)
            assert loaded.capture.info.rate_hz == entry.get("samples_per_second", 100_000)
            if loaded.capture.info.digital_lines:
                assert loaded.column("digital").tolist() == list(map(high_lines, entry["logic_word"]))
