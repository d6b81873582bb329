"""A serial meter through Windows' own calls. `.ci/windows` puts one that prints 1.5 mA on a COM port."""

import os

import pytest

PORT = os.environ.get("AMPDIFF_TEST_COM_PORT")


@pytest.mark.skipif(not PORT, reason="needs the meter of .ci/windows")
def test_a_meter_on_a_com_port_is_logged(bench):
    bench.configure(f'[meters.main]\ndriver = "serial-lines"\nport = "{PORT}"\n')
    bench.ok("read_power_now")

    session = bench.ok("start_power_logging")["session"]
    bench.wait_logged(session, 2)
    bench.ok("stop_power_logging", session=session)

    trace = bench.session(session).streams["main"]
    assert trace.stats("current_a").mean == pytest.approx(1.5e-3)
