import inspect
import sys

import numpy as np
import pytest
from support.contract import make_driver, next_data, opened
from support.iotpower import Cc, plug_usb
from support.joulescope import Driver, Joulescope, message, plug_joulescopes

from ampdiff.core.errors import InputError, UnavailableError
from ampdiff.drivers.base import Output
from ampdiff.drivers.joulescope import Pairer


def test_the_stand_in_has_the_makers_signatures():
    from pyjoulescope_driver import Driver as Makers

    for name in (name for name in vars(Driver) if not name.startswith("_") and name != "instruments"):
        ours, theirs = (list(inspect.signature(getattr(kind, name)).parameters) for kind in (Driver, Makers))
        # Later versions add optional filters to `device_paths`, which the driver calls with no argument.
        assert ours == [parameter for parameter in theirs if parameter not in ("specs", "brand")], name


@pytest.mark.parametrize("model", ["js110", "js220", "js320"])
def test_the_target_stays_powered_and_current_meets_its_own_voltage(monkeypatch, model):
    ramp = np.arange(1000, dtype=np.float32)
    plug_joulescopes(monkeypatch, scope := Joulescope(model, amperes=ramp / 1024, volts=ramp))
    with opened(driver="joulescope", rate_hz=50_000) as meter:
        first, second = next_data(meter), next_data(meter)
        assert (meter.output.on, meter.info.model) == (True, f"Joulescope {model.upper()}")
    assert (first.start_s, first.interval_s, second.start_s) == (0, 2e-5, pytest.approx(first.end_s))
    assert (second.current_a * 1024 == second.voltage_v).all()
    assert (scope.on, scope.power_cuts, scope.is_open, scope.topics["s/i/ctrl"]) == (True, 0, False, 0)


def test_a_js220_that_starts_off_says_so_until_it_is_switched_on(monkeypatch):
    plug_joulescopes(monkeypatch, scope := Joulescope(on=False))
    with opened(driver="joulescope") as meter:
        assert (meter.output.on, scope.on) == (False, False)
        meter.set_output(Output(on=True))
        assert (meter.output.on, scope.on) == (True, True)
        meter.set_output(Output(on=False))
        assert (meter.output.on, scope.on) == (False, False)


@pytest.mark.parametrize("model", ["js220", "js320"])
def test_range_limits_that_another_program_left_do_not_clip(monkeypatch, model):
    plug_joulescopes(monkeypatch, scope := Joulescope(model, amperes=0.5, on=False))
    scope.topics |= {"s/i/range/min": 3, "s/i/range/max": 4}
    with opened(driver="joulescope") as meter:
        meter.set_output(Output(on=True))
        assert next_data(meter, lambda block: block.current_a.min() > 0).current_a.max() == 0.5
    assert scope.topics["s/i/range/max"] == 5


def test_a_js320_is_found_by_its_letters_and_refuses_what_it_cannot_do(monkeypatch):
    plug_joulescopes(monkeypatch, Joulescope(), Joulescope("js320", "8W2A"))
    with opened(driver="joulescope", serial="8w2a") as meter:
        assert meter.info.model == "Joulescope JS320"
    with (
        pytest.raises(InputError, match="500000 Hz"),
        opened(driver="joulescope", serial="8W2A", rate_hz=500_000),
    ):
        pass
    # An older package does not list it, which must not pass for a missing permission.
    monkeypatch.setattr("pyjoulescope_driver.__version__", "2.2.9")
    plug_joulescopes(monkeypatch)
    plug_usb(monkeypatch, Cc(usb_id=(0x16D0, 0x135A)))
    with pytest.raises(InputError, match=r"2\.2\.11 or later"), opened(driver="joulescope"):
        pass


def test_lost_chunks_are_nan_or_skipped_and_a_restart_is_an_error():
    pairer = Pairer()
    for signal, first, count in [("i", 100, 50), ("v", 110, 90), ("i", 170, 40)]:
        pairer.add(signal, message(first, np.ones(count, np.float32), 1000))
    block = pairer.take()
    assert (block.start_s, len(block), pairer.take()) == (0, 90, None)
    assert np.flatnonzero(np.isnan(block.current_a)).tolist() == list(range(40, 60))
    for signal in "iv":
        pairer.add(signal, message(10**9 + 110, np.ones(10, np.float32), 1000))
    assert (pairer.take().start_s, pairer.take()) == (10**6, None)
    with pytest.raises(UnavailableError, match="count"):
        pairer.add("i", message(0, np.ones(10, np.float32), 1000))


def test_choosing_among_instruments(monkeypatch):
    bootloader = Joulescope("&js220", "000001")
    plug_joulescopes(monkeypatch, bootloader, Joulescope(serial="000415"), Joulescope("js110", "001415"))
    with pytest.raises(InputError, match=r"one of: 000415, 001415\."), opened(driver="joulescope"):
        pass
    with opened(driver="joulescope", serial="415") as meter:
        assert meter.info.details == {"serial": "000415"}
        with (
            pytest.raises(UnavailableError, match=r"IN_USE.*Joulescope UI"),
            opened(driver="joulescope", serial="415"),
        ):
            pass


@pytest.mark.parametrize(
    ("on_bus", "code"), [([], "unplugged"), ([Cc(usb_id=(0x16D0, 0x10BA))], "permission")]
)
def test_absent_is_told_from_forbidden(monkeypatch, on_bus, code):
    plug_joulescopes(monkeypatch)
    plug_usb(monkeypatch, *on_bus)
    with pytest.raises(UnavailableError) as caught, opened(driver="joulescope"):
        pass
    assert caught.value.code == code


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyjoulescope_driver", None)
    with pytest.raises(InputError, match=r"\.\[joulescope\]"):
        make_driver({"driver": "joulescope"}).open()
