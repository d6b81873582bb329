import itertools
import json
import re
import sys

import numpy as np
import pytest
from support.answers import said
from support.dialogue import replay
from support.http_meter import HttpMeter
from support.iotpower import Cc, plug_usb
from support.pty_device import LineDevice, PtyDevice, list_usb_ports

from ampdiff.cli.run import load_commands, run_app
from ampdiff.core.blocks import Block, Marker
from ampdiff.core.errors import InputError
from ampdiff.core.meter import MeterInfo
from ampdiff.core.trace import MemoryTrace
from ampdiff.live.known_load import check_load, parse_resistance
from ampdiff.project.settings.config import load_config


@pytest.fixture
def init(tmp_path, monkeypatch, capsys):
    """Runs `ampdiff init` in this process, where the USB bus is a stand-in. `typed` makes it a terminal."""
    load_commands()
    monkeypatch.chdir(tmp_path)
    list_usb_ports(monkeypatch)
    plug_usb(monkeypatch)

    def run(*arguments, typed=None):
        answers = iter(typed or ())
        monkeypatch.setattr(sys.stdin, "isatty", lambda: typed is not None)
        monkeypatch.setattr("builtins.input", lambda *_: next(answers))
        monkeypatch.setattr("click.termui.visible_prompt_func", lambda *_: next(answers))
        run_app(["init", "--json", *arguments])
        assert list(answers) == []
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def crowded_bench(init, tmp_path, monkeypatch):
    """None of these ports exists, so opening one would fail."""
    data, shell, bridge, board = (PtyDevice(tmp_path / name) for name in ("a0", "a1", 'b "0"', "c0"))
    ppk2 = (0x1915, 0xC00A)
    ports = (
        (data, ppk2, "E2A1"),
        (shell, ppk2, "E2A1"),
        (bridge, (0x10C4, 0xEA60), "0001"),
        (board, (1, 2), None),
    )
    list_usb_ports(monkeypatch, *ports)
    devices = Cc(), Cc(usb_id=(0x16D0, 0x10BA)), Cc(usb_id=(3, 4))
    plug_usb(monkeypatch, *devices)
    yield bridge.port
    assert not any(device.opened for device in devices)


def written(tmp_path):
    meters = load_config(tmp_path / "ampdiff.toml").meters
    return {
        name: meter.settings.model_dump(exclude_defaults=True, exclude={"description"})
        for name, meter in meters.items()
    }


def test_init_lists_by_id_and_writes_nothing(init, crowded_bench, tmp_path):
    devices = init("--list")["data"]["devices"]
    assert [device["driver"] for device in devices] == [
        "ppk2",
        "iotpower-v1",
        None,
        "iotpower-cc",
        "joulescope",
    ]
    assert not (tmp_path / "ampdiff.toml").exists()


def test_init_asks_and_refuses_answers_out_of_range(init, crowded_bench, tmp_path):
    ppk2, v1 = ["", "y", "33", "3,3", "3300 mV", "3.0", "3.6v"], ["y", "1.8", "2", "250mA"]
    assert init(typed=[*ppk2, *v1, "y", "n", "3", "y", ""])["status"] == "ok"
    assert written(tmp_path) == {
        "main": {
            "driver": "ppk2",
            "serial": "E2A1",
            "mode": "source",
            "voltage_v": 3.3,
            "max_voltage_v": 3.6,
        },
        "rail2": {"driver": "iotpower-v1", "port": crowded_bench, "voltage_v": 1.8, "max_voltage_v": 2}
        | {"max_current_a": 0.25},
        "rail3": {"driver": "iotpower-cc", "wiring": "two-wire", "voltage_v": 3},
        "rail4": {"driver": "joulescope"},
    }


def test_init_with_nobody_to_ask_guesses_no_voltage_and_no_bridge(init, crowded_bench, tmp_path):
    assert "Nothing may switch main on" in init()["data"]["warnings"][0]
    assert list(written(tmp_path).values()) == [
        *({"driver": "ppk2", "serial": "E2A1"}, {"driver": "iotpower-cc"}, {"driver": "joulescope"})
    ]
    # Every example in the file is valid once its comment mark is removed.
    path = tmp_path / "ampdiff.toml"
    path.write_text(re.sub(r"(?m)^# (?=\w+ = |\[)", "", path.read_text(encoding="utf-8")), encoding="utf-8")
    assert written(tmp_path)["main"]["max_voltage_v"] == 3.6 and "radio" in written(tmp_path)


def test_init_asks_for_the_environment_and_the_flash_port(init, tmp_path):
    (tmp_path / "platformio.ini").write_text("[env:tag]\n[env:hub]\n", encoding="utf-8")
    assert init(typed=["tga", "tag", "COM7"])["data"]["toolchain"] == "PlatformIO"
    flash = load_config(tmp_path / "ampdiff.toml").settings.device.flash
    assert flash == ["pio", "run", "-e", "tag", "-t", "upload", "--upload-port", "COM7"]


def test_init_flashes_through_no_port_of_a_meter(init, crowded_bench, tmp_path):
    (tmp_path / "platformio.ini").write_text("[env:tag]\n[env:hub]\n", encoding="utf-8")
    answer = init("--board", "hub", "--flash-port", str(tmp_path / "a1"))
    assert any("is a meter's port" in warning for warning in answer["data"]["warnings"])
    device = load_config(tmp_path / "ampdiff.toml").settings.device
    assert (device.build, device.flash) == (["pio", "run", "-e", "hub"], None)


def test_init_with_no_meter_writes_a_simulated_one_and_never_overwrites(init, tmp_path):
    assert init()["summary"].startswith("No USB meter was found")
    (path := tmp_path / "ampdiff.toml").write_text(
        path.read_text(encoding="utf-8") + "# mine", encoding="utf-8"
    )
    assert init("--yes")["error"]["code"] == "config_exists"
    assert written(tmp_path) == {"main": {"driver": "sim", "voltage_v": 3.3, "max_voltage_v": 3.6}}
    assert path.read_text(encoding="utf-8").endswith("# mine")


ACME = """
import ampdiff

class Acme(ampdiff.Driver):
    class Settings(ampdiff.MeterSettings):
        port: str
        shunt_ohm: float
        label: str = ""

    usb_models = (
        ampdiff.UsbModel(name="Acme One", usb_id=(1, 2)),
        ampdiff.UsbModel(name="Acme Lite", usb_id=(0x10C4, 0xEA60), shares_id=True),
    )
    questions = (
        ampdiff.Question(key="shunt_ohm", example=0.1, prompt="Its shunt", unit="Ω", lowest=0.001),
        ampdiff.Question(key="label", example="A", prompt="Its label"),
    )

class Typo(ampdiff.Driver):
    usb_models = (ampdiff.UsbModel(name="No comma", usb_id=(3, 4)))
"""


@pytest.fixture
def third_parties(tmp_path, monkeypatch):
    """One package with a sound driver, one that lacks a comma, and one that raises on import."""
    (record := tmp_path / "site" / "acme-1.dist-info").mkdir(parents=True)
    files = {
        record / "METADATA": "Name: acme\nVersion: 1\n",
        record / "entry_points.txt": "[ampdiff.drivers]\nacme = acme_meter:Acme\nbroken = broken_meter:X\n"
        "typo = acme_meter:Typo\n",
        record.parent / "acme_meter.py": ACME,
        record.parent / "broken_meter.py": "raise OSError('no DLL')",
    }
    for path, text in files.items():
        path.write_text(text, encoding="utf-8")
    monkeypatch.syspath_prepend(record.parent)


def test_init_offers_a_third_partys_driver_and_asks_its_questions(
    init, crowded_bench, third_parties, tmp_path
):
    # The bridge is taken for the first driver that claims it, so it is not offered as a V1.
    lite, one = ["y", "0", "inf", "0.1 Ω", "left"], ["", "2", ""]
    answer = init(typed=["n", *lite, *one, "n", "n"])
    assert written(tmp_path) == {
        "main": {"driver": "acme", "port": crowded_bench, "shunt_ohm": 0.1, "label": "left"},
        "rail2": {"driver": "acme", "port": str(tmp_path / "c0"), "shunt_ohm": 2},
    }
    assert "'broken' cannot load: OSError: no DLL" in answer["data"]["warnings"][0]
    assert "'typo' cannot load: its usb_models is no tuple" in answer["data"]["warnings"][1]


def test_init_names_a_needed_key_that_nobody_answered(init, crowded_bench, third_parties):
    assert any("'meters.rail2.shunt_ohm' is missing" in warning for warning in init()["data"]["warnings"])


def test_init_asks_for_serial_numbers_where_one_driver_has_two_devices(init, monkeypatch):
    plug_usb(monkeypatch, Cc(usb_id=(0x16D0, 0x0E88)), Cc(usb_id=(0x16D0, 0x135A)))
    assert sum("`serial`" in warning for warning in init()["data"]["warnings"]) == 2


def test_doctor_measures_each_meter_and_one_fault_hides_no_other(bench, tmp_path):
    polls = itertools.count()
    lazy = {
        "/api/v1/realtime": lambda _: {"voltage": 5, "current": 0.1 + next(polls) // 5 * 1e-3, "power": 0.5}
    }
    with HttpMeter(routes=lazy) as web:
        bench.configure(f"""
            meters.steady = {{ driver = "sim", wakes = [], sleep_current_a = 0.01, noise_a = 1e-4 }}
            meters.web = {{ driver = "http", profile = "realtime", url = "{web.url}", interval_s = 0.05 }}
            meters.gone = {{ driver = "serial-lines", port = "gone" }}
        """)
        bench.ok("read_power_now", meter="web")
        done = bench.run("doctor", "--json", "--for", "2s")
    answer = json.loads(done.stdout)
    steady, web, gone = answer["data"]["meters"]
    assert (done.returncode, gone["problem"]["code"]) == (3, "unplugged")
    assert "gone: PROBLEM" in answer["summary"] and "To mend it: Check the USB cable" in answer["summary"]
    assert steady["noise_a"] == pytest.approx(1e-4, rel=0.1) and 5000 < steady["rate_hz"] < 10_100
    assert web["refresh_hz"] < web["rate_hz"] / 3


def test_doctor_catches_a_unit_that_is_wrong_by_1000(bench, tmp_path):
    with LineDevice(tmp_path / "port", b"i=3.3\n") as sketch:
        entry = (
            f"[meters.main]\ndriver='serial-lines'\nport='{sketch.port}'\nvoltage_v=3.3\nresolution_a=1e-6\n"
        )
        bench.configure(entry + "pattern='i=(?P<current>.+)'\nunits.current='A'")
        bench.ok("read_power_now")
        done = bench.run("doctor", "--load", "1k", "--for", "1s")
    assert done.returncode == 2
    assert (
        "It reads 3.30 A, where 1.00 kΩ at 3.30 V (assumed) draws 3.30 mA: 1,000 times too high"
        in done.stderr
    )


def test_doctor_saves_a_dialogue_but_never_interrupts_a_session_for_one(bench, tmp_path, request):
    path = bench.folder / "one.json"

    def save(name):
        return bench.json("doctor", "--for", "1s", "--save", name)

    with LineDevice(tmp_path / "port", b"3.3 V 2 mA\n") as sketch:
        bench.configure(f"[meters.main]\ndriver='serial-lines'\nport='{sketch.port}'")
        session = bench.ok("start_power_logging")["session"]
        assert save("one.json")["error"]["code"] == "meter_busy" and bench.session(session).is_recording()
        bench.ok("stop_power_logging")
        bench.wait_ended(session)
        assert save("one.json")["data"]["dialogue"] == str(path)
    assert "exists already" in save("one.json")["error"]["message"]
    replay(request, json.loads(path.read_bytes()))


def load_check(ohms=1000, nominal_v=None, output=None, **levels):
    info = MeterInfo(model="Meter", quantities=tuple(levels), resolution_a=1e-6)
    block = Block(start_s=0, interval_s=0.1, **{name: np.full(10, level) for name, level in levels.items()})
    trace = MemoryTrace(info, [block], [Marker(0, output, "output")] if output else [])
    try:
        return said(check_load("main", trace, ohms, nominal_v))
    except InputError as error:
        return str(error)


@pytest.mark.parametrize(
    ("arguments", "verdict"),
    [
        ({"current_a": 3.2e-3, "voltage_v": 3.3, "power_w": 0.0105}, "agree within 4%"),
        ({"power_w": 0.0109, "nominal_v": 3.3}, "agree within 1%"),
        ({"current_a": 3.3e-6, "voltage_v": 3.3}, "1,000 times too low"),
        ({"current_a": 3300, "voltage_v": 3.3}, "1,000,000 times too high"),
        ({"current_a": 3.3e-3, "voltage_v": 3.3, "power_w": 10.9}, "10.9 W, where"),
        ({"current_a": 3.3, "voltage_v": 3300}, "It reads 3.30 kV"),
        ({"current_a": 0.9, "voltage_v": 900, "nominal_v": 0.9}, "not 0.9 V"),
        ({"current_a": -3.3e-3, "voltage_v": 3.3}, "sign is reversed"),
        ({"current_a": 0.17e-6, "nominal_v": 3.3}, "almost no current"),
        ({"current_a": 6.6e-3, "voltage_v": 3.3}, "100% too high"),
        ({"current_a": 3e-6, "voltage_v": 3.3, "ohms": 1e6}, "smaller resistor"),
        ({"current_a": 3.3e-3}, "Set voltage_v"),
        ({"current_a": 3.3e-3, "nominal_v": 3.3, "output": "off"}, "ampdiff supply main --on"),
    ],
)
def test_known_load(arguments, verdict):
    assert verdict in load_check(**arguments)


def test_resistances_as_people_write_them():
    spellings = {"330": 330, "330R": 330, "1K": 1e3, "4k7": 4700, "4.7 kΩ": 4700, "10 kOhm": 1e4, "1M": 1e6}
    assert {text: parse_resistance(text) for text in spellings} == pytest.approx(spellings)
    for text in ("", "0", "-1k", "1m", "4,7k", "1.2k3", "1 000", "1kV"):
        with pytest.raises(InputError, match="not a resistance"):
            parse_resistance(text)
