"""A serial meter through Windows' own calls. `.ci/windows` puts one that prints 1.5 mA on a COM port."""

import os

import pytest

PORT = os.environ.get("AMPDIFF_TEST_COM_PORT")


@pytest.mark.skipif(not PORT, reason="needs the meter of .ci/windows")
def test_a_meter_on_a_com_port_is_logged(bench):
    bench.configure(f'[meters.main]\ndriver = "serial-lines"\nport = "{PORT}"\n')
    bench.ok("read_power_now")

    logged = bench.json("record", "--duration", "2s")["data"]

    stream = bench.session(logged["session"]).streams["main"]
    assert stream.stats("current_a").mean == pytest.approx(1.5e-3)
