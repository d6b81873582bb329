"""What every driver promises the recorder."""

import json
import logging
import math
import time
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError
from support.bench import until
from support.contract import level, make_driver, next_data, rigs
from support.dialogue import replay

from ampdiff.core.blocks import Block
from ampdiff.core.errors import InputError, UnavailableError
from ampdiff.core.meter import QUANTITIES
from ampdiff.drivers.base import Output
from ampdiff.drivers.catalog import BUILT_IN, driver_class


@pytest.fixture(params=sorted(rigs()))
def rig(request):
    with rigs()[request.param](request) as made:
        assert made.settings["driver"] == request.param.split()[0]
        yield made


@pytest.fixture
def driver(rig, tmp_path):
    made = make_driver(rig.settings, tmp_path)
    yield made
    made.close()


def switch(driver, on):
    supplies = on and driver.control == "supply"
    driver.set_output(Output(on=on, voltage_v=(driver.settings.voltage_v or 3.3) if supplies else None))


def is_expected(rig, data):
    return not getattr(data, "stale", None) and all(
        level(data, quantity) == pytest.approx(value, rel=rig.tolerance)
        for quantity, value in rig.expected.items()
    )


def connect(rig, driver):
    """As the recorder does: open until it works. Returns the first data that shows the load."""
    deadline = time.monotonic() + 30
    while True:
        try:
            driver.open()
            if driver.control and not driver.output.on:
                switch(driver, True)
            return next_data(driver, lambda data: is_expected(rig, data))
        except UnavailableError:
            driver.close()
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def notice_fault(driver):
    """Reads until the driver raises, or is silent for long enough that the recorder would give it up."""
    deadline, heard = time.monotonic() + 30, time.monotonic()
    while time.monotonic() < deadline:
        try:
            if driver.read(0.2) is not None:
                heard = time.monotonic()
        except UnavailableError as error:
            assert error.message and error.hint and str(error).isprintable()
            return str(error)
        if time.monotonic() - heard > 0.5:
            assert driver.poll_interval_s is None and math.isfinite(driver.silence_s)
            return ""
    raise AssertionError("the meter went on giving data")


def test_every_driver_is_enrolled():
    assert BUILT_IN.keys() - {name.split()[0] for name in rigs()} == set()


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("dialogues/*.json")), ids=lambda path: path.stem
)
def test_a_saved_dialogue_gives_what_it_gave(path, request):
    replay(request, json.loads(path.read_bytes()))


def test_unknown_driver_lists_near_names():
    with pytest.raises(InputError, match="Use one of: mqtt"):
        driver_class("mqt")


def test_it_is_described_without_touching_the_device(rig, tmp_path, monkeypatch):
    with pytest.raises(ValidationError, match="no_such_key"):
        make_driver(rig.settings | {"no_such_key": 1})
    with monkeypatch.context() as patch:
        for opener in ("socket.socket.connect", "socket.socket.connect_ex", "serial.Serial.open"):
            patch.setattr(opener, lambda *_: pytest.fail("the constructor opened the device"))
        first, second = (make_driver(rig.settings, tmp_path) for _ in range(2))
        assert first.identity == second.identity
    assert first.info.model and {"current_a", "power_w"} & set(first.info.quantities)
    assert first.poll_interval_s is None or first.poll_interval_s > 0
    first.close()
    first.close()


def test_it_reads_the_load_in_si_units(rig, driver):
    pieces = [connect(rig, driver), next_data(driver), next_data(driver)]
    json.dumps(asdict(driver.info), allow_nan=False)
    for data in pieces:
        assert {name for name in QUANTITIES if getattr(data, name) is not None} == set(driver.info.quantities)
    if isinstance(pieces[0], Block):
        assert pieces[0].start_s >= 0
        for block, following in pairwise(pieces):
            assert block.start_s < block.end_s <= following.start_s + 1e-6
            arrays = [getattr(block, name) for name in driver.info.quantities]
            assert all(array.shape == (len(block),) and not np.isinf(array).any() for array in arrays)
    driver.close()
    driver.close()
    assert is_expected(rig, connect(rig, driver))


def test_faults_are_noticed_and_pass_and_secrets_never_show(rig, driver, caplog):
    caplog.set_level(logging.DEBUG)
    shown = []
    connect(rig, driver)
    for fault in rig.faults.values():
        with fault():
            shown.append(notice_fault(driver))
            driver.close()
        assert is_expected(rig, connect(rig, driver))
    shown += [caplog.text, str(driver.identity), repr(driver.info), repr(driver.settings)]
    assert not [secret for secret in rig.secrets if secret in "".join(shown)]


def test_only_a_command_switches_the_output(rig, driver):
    was_on = rig.is_on and rig.is_on()
    driver.open()
    next_data(driver)
    if rig.is_on is None:
        assert driver.control is None
        with pytest.raises(InputError):
            switch(driver, True)
        return
    assert driver.control and rig.is_on() == was_on
    for on in (True, False, True):
        switch(driver, on)
        assert driver.output.on is on
        until(lambda on=on: rig.is_on() == on)
    driver.close()
    until(lambda: rig.is_on() != driver.closing_cuts_power)
