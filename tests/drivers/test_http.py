import json
import logging
import re
import ssl
import subprocess
from contextlib import contextmanager
from itertools import pairwise
from types import SimpleNamespace

import pytest
from pydantic import ValidationError
from support.contract import make_driver, opened
from support.http_meter import HttpMeter
from support.plugs import Plug
from support.servers import Lighttpd, certificate

from ampdiff.core.errors import InputError, UnavailableError
from ampdiff.drivers.base import Output

SECRET = "s3cret&k3y"
CLOUD = {"profile": "shelly-cloud", "device": "aabbcc", "token_env": "SECRET", "request_gap_s": 0}
ASSISTANT = {"profile": "home-assistant", "token_env": "SECRET", "entities": {"power": "sensor.plug"}}
PLUGS = {
    "tasmota": {"profile": "tasmota", "password_env": "SECRET"},
    "shelly_gen1": {"profile": "shelly"},
    "shelly_gen2": {"profile": "shelly"},
    "shelly_cloud": CLOUD,
    "home_assistant": ASSISTANT | {"entities": {"power": "sensor.plug", "switch": "switch.plug"}},
}


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("SECRET", SECRET)


@contextmanager
def bench(routes=None, path="", **settings):
    with HttpMeter(routes=routes) as meter, opened(driver="http", url=meter.url + path, **settings) as driver:
        yield meter, driver


def read(routes, **settings):
    with bench(routes, **settings) as (_, driver):
        reading = driver.read(5)
        return pytest.approx((reading.voltage_v, reading.current_a, reading.power_w, reading.energy_j))


def tasmota(**energy):
    return {"/cm": {"StatusSNS": {"Time": "2018-11-15T08:54:18", "ENERGY": energy}}}


def gen2(status):
    return {"/rpc/Shelly.GetStatus": status}


def entity(state, unit, **more):
    return {"state": state, "attributes": {"unit_of_measurement": unit}} | more


SWITCH = {"output": True, "apower": 2.7, "voltage": 227.9, "current": 0.121, "aenergy": {"total": 7258.589}}
PHASES = {
    "em:0": {"a_act_power": 375.5, "a_voltage": 229.0, "a_current": 2.392, "total_act_power": 558.965},
    "emdata:0": {"a_total_act_energy": 2034616.71, "total_act": 2589773.39},
}
DUAL = tasmota(Total=[0.005, 1.507], Power=[0, 26], Voltage=225, Current=[0.0, 0.189])


@pytest.mark.parametrize(
    ("profile", "channel", "routes", "expected"),
    [
        (
            "tasmota",
            None,
            tasmota(Total=6.404, Power=2629, Voltage=226, Current=11.677),
            (226, 11.677, 2629, 23_054_400),
        ),
        ("tasmota", 1, tasmota(Total=0.077, Power=[8.15, 0], Voltage=237), (237, None, 8.15, None)),
        ("tasmota", 1, DUAL, (225, 0, 0, 18_000)),
        ("tasmota", 2, DUAL, (225, 0.189, 26, 5_425_200)),
        ("shelly", None, {"/status": {"meters": [{"power": 0.0, "total": 2632}]}}, (None, None, 0, 157_920)),
        ("shelly", 1, {"/status": {"emeters": [{}, {"power": 9, "total": 2}]}}, (None, None, 9, 7200)),
        ("shelly", None, gen2({"switch:0": SWITCH}), (227.9, 0.121, 2.7, 26_130_920.4)),
        (
            "shelly",
            1,
            gen2({"pm1:1": SWITCH | {"ret_aenergy": {"total": 7257.589}}}),
            (227.9, 0.121, 2.7, 3600),
        ),
        ("shelly", 0, gen2(PHASES), (229, 2.392, 375.5, 7_324_620_156)),
        ("shelly", None, gen2(PHASES), (None, None, 558.965, 9_323_184_204)),
    ],
)
def test_each_familys_payload_becomes_si(profile, channel, routes, expected):
    assert read(routes, profile=profile, channel=channel) == expected


def test_a_clamp_meters_spare_relay_is_not_its_output():
    status = {"switch:0": {"output": False}, "em1:0": {"act_power": 5}}
    with bench(gen2(status), profile="shelly") as (_, driver):
        assert driver.read(5).power_w == 5 and driver.control is None and driver.info.mains


def test_realtime_keeps_one_connection_and_ignores_proxies(monkeypatch):
    with HttpMeter() as proxy:
        for name in ("HTTP_PROXY", "ALL_PROXY", "http_proxy"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        with bench(path="/", profile="realtime") as (meter, driver):
            first, second = driver.read(5), driver.read(5)
            meter.frozen = True
            assert first != second == driver.read(5)
    assert first.energy_j == pytest.approx(3600, rel=0.02)
    assert (len(meter.requests), meter.connections, proxy.connections) == (4, 1, 0)


def test_the_users_own_map():
    routes = {"/data": {"rails": [{"i.avg": "312", "mv": [3300]}]}, "/total": 42}
    fields = {
        "current": {"path": r"$.rails[0].i\.avg", "unit": "µA"},
        "voltage": {"path": "rails.0.mv.0", "unit": "mV"},
    }
    assert read(routes, path="/data?x=1", fields=fields) == (3.3, 312e-6, None, None)
    assert read(routes, fields={"power": {"at": "/total", "unit": "mW"}}) == (None, None, 0.042, None)


@pytest.mark.parametrize(
    ("fault", "message"),
    [("drip", "in time"), ("drip_headers", "in time"), ("huge", "longer than 1 MB"), (302, "status 302")],
)
def test_a_misbehaving_server_is_cut_short(fault, message):
    with bench(profile="realtime") as (meter, driver):
        meter.fault = fault
        with pytest.raises(UnavailableError, match=message):
            driver.read(0.3 if "drip" in str(fault) else 10)
        meter.fault = None
        assert driver.read(5).current_a == meter.current_a


@pytest.mark.parametrize(
    "current",
    [b"null", b"NaN", b"1e999", b"true", b'"abc"', b"{}", b"[]", b"9" * 400, b"[" * 100_000],
    ids=range(9),
)
def test_a_value_that_is_no_number_is_never_a_reading(current):
    with pytest.raises(UnavailableError):
        read({"/api/v1/realtime": b'{"power": 1, "current": %s}' % current}, profile="realtime")


@pytest.mark.parametrize(
    ("routes", "settings", "message"),
    [
        ({"/cm": {"Command": "Unknown"}}, {"profile": "tasmota"}, "Unknown"),
        ({"/cm": {"StatusSNS": {}}}, {"profile": "tasmota"}, "no power at 'StatusSNS.ENERGY.Power'"),
        (tasmota(Power=5), {"profile": "tasmota", "channel": 2}, "only one channel"),
        (DUAL, {"profile": "tasmota", "channel": 3}, "only 2 channels"),
        (gen2({"code": -105, "message": "Bad id"}), {"profile": "shelly"}, "Bad id"),
        (gen2({"switch:0": {"output": True}}), {"profile": "shelly"}, "no power"),
        ({"/status": {"meters": [{"power": 1, "is_valid": False}]}}, {"profile": "shelly"}, "invalid"),
        ({"/v2/devices/api/get": {"isok": False, "said": SECRET}}, CLOUD, r"'said': '\*\*\*'"),
        ({"/api/states/sensor.plug": entity("unavailable", "W")}, ASSISTANT, "no power"),
        ({}, ASSISTANT, "sensor.plug answered with status 404"),
    ],
)
def test_an_error_inside_a_reply_names_the_cause(routes, settings, message):
    with pytest.raises(UnavailableError, match=message):
        read(routes, **settings)


@pytest.mark.parametrize("family", PLUGS)
def test_a_relay_is_switched_and_read_back(family, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    plug = Plug(SECRET)
    with bench(getattr(plug, family)(), **PLUGS[family]) as (_, driver):
        assert driver.read(5).power_w == 40 and driver.output.on and driver.control == "switch"
        driver.set_output(Output(on=False))
        assert not plug.on and driver.output.on is False and driver.read(5).power_w == 0
        plug.stuck = True
        monkeypatch.setattr("ampdiff.drivers.http.CONFIRM_S", 0)
        with pytest.raises(UnavailableError, match="does not confirm"):
            driver.set_output(Output(on=True))
    assert "HTTP Request" in caplog.text and "s3cret" not in caplog.text


@pytest.mark.parametrize("family", ["tasmota", "shelly_cloud", "home_assistant"])
def test_a_wrong_secret_is_an_input_error_that_does_not_show_it(family):
    with pytest.raises(InputError, match=r"refused the login\. Correct SECRET") as refusal:
        read(getattr(Plug("another"), family)(), **PLUGS[family])
    assert "s3cret" not in str(refusal.value)


def test_an_unset_variable_is_named():
    with pytest.raises(InputError, match="PLUG_PASSWORD is not set"):
        read({}, profile="shelly", password_env="PLUG_PASSWORD")


@pytest.mark.parametrize(
    ("method", "files"),
    [
        ("digest", {"rpc/Shelly.GetStatus": json.dumps({"switch:0": SWITCH})}),
        ("basic", {"status": json.dumps({"meters": [{"power": 2.7}]})}),
    ],
)
def test_logins_against_lighttpd(program, tmp_path, monkeypatch, caplog, method, files):
    caplog.set_level(logging.INFO)
    with Lighttpd(program, tmp_path, files, method, SECRET) as server:
        settings = {"driver": "http", "profile": "shelly", "url": server.url, "password_env": "SECRET"}
        with opened(**settings) as driver:
            assert driver.read(5).power_w == 2.7
            driver.close()
            driver.open()
            assert driver.read(5).power_w == 2.7
        assert caplog.text.count("401 Unauthorized") == 1
        monkeypatch.setenv("SECRET", "wrong")
        with pytest.raises(InputError, match="refused the login"), opened(**settings):
            pass
        with pytest.raises(InputError, match="asks for a login"), opened(**settings | {"password_env": None}):
            pass


def test_https_checks_the_certificate(program, tmp_path):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate(program, tmp_path))
    with HttpMeter(tls=context) as meter:
        settings = {"driver": "http", "profile": "realtime", "url": meter.url}
        with pytest.raises(InputError, match="not trusted"), opened(**settings):
            pass
        with opened(tmp_path, ca_file="certificate.pem", **settings) as driver:
            assert driver.read(5).voltage_v == meter.voltage_v


def test_a_pin_trusts_one_certificate_and_sends_nothing_to_another(program, tmp_path):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*(paths := certificate(program, tmp_path)))
    command = [program("openssl"), "x509", "-in", paths[0], "-noout", "-fingerprint", "-sha256"]
    by_openssl = (
        subprocess.run(command, check=True, capture_output=True, text=True).stdout.split("=")[1].strip()
    )
    with HttpMeter(tls=context) as meter:
        settings = {"driver": "http", "profile": "realtime", "url": meter.url, "token_env": "SECRET"}
        with pytest.raises(InputError, match="not trusted") as caught, opened(**settings):
            pass
        offered = re.search(r'cert_sha256 = "(\w+)"', caught.value.hint)[1]
        assert offered == by_openssl.replace(":", "").lower()
        with opened(cert_sha256=by_openssl, **settings) as driver:
            assert driver.read(5).voltage_v == meter.voltage_v
            # The pin holds for each new connection too.
            context.load_cert_chain(*certificate(program, tmp_path))
            driver.close()
            meter.requests.clear()
            with pytest.raises(InputError, match="not the one in `cert_sha256`"):
                driver.open()
        assert meter.requests == []
    with pytest.raises(ValidationError, match="starts with https"):
        make_driver(settings | {"url": "http://127.0.0.1", "cert_sha256": offered})


def test_a_redirect_to_https_is_explained_and_not_followed():
    location = {"Location": f"https://127.0.0.1/cm?password={SECRET}"}
    with (
        pytest.raises(InputError, match=r"redirects to HTTPS.*https://") as caught,
        bench({"/rpc/Shelly.GetStatus": (307, b"", location)}, profile="shelly"),
    ):
        pass
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize("fault", ["silent", "hangs_up"])
def test_a_tasmota_that_connects_and_never_answers_is_told_to_enable_its_api(monkeypatch, fault):
    monkeypatch.setattr("ampdiff.drivers.http._TIMEOUT_S", 1.0)
    with HttpMeter() as meter:
        meter.fault = fault
        settings = {"driver": "http", "profile": "tasmota", "url": meter.url}
        with pytest.raises(UnavailableError, match="SetOption128 1"), opened(**settings):
            pass
        assert "Referer" not in meter.requests[0].headers
    with pytest.raises(UnavailableError, match="Check that it is on"), opened(**settings):
        pass


def test_too_many_requests_are_followed_by_none(monkeypatch):
    monkeypatch.setattr("ampdiff.drivers.network.http_link._BACK_OFF_S", 600)
    with bench(profile="realtime") as (meter, driver):
        meter.fault = 429
        for _ in range(3):
            with pytest.raises(UnavailableError, match="too many"):
                driver.read(5)
        assert len(meter.requests) == 2


def test_meters_of_one_cloud_take_turns(monkeypatch):
    turns = []
    clock = SimpleNamespace(time=lambda: 1e9, monotonic=lambda: 0.0, sleep=turns.append)
    monkeypatch.setattr("ampdiff.drivers.network.http_link.time", clock)
    settings = {key: value for key, value in CLOUD.items() if key != "request_gap_s"}
    with (
        bench(Plug(SECRET).shelly_cloud(), **settings) as (meter, first),
        opened(driver="http", url=meter.url, **settings) as second,
    ):
        monkeypatch.setattr("ampdiff.drivers.http.time", SimpleNamespace(monotonic=lambda: 1e12))
        for driver in (first, second, first):
            driver.read(5)
        with pytest.raises(UnavailableError, match="request limit"):
            second.read(5)
    assert [later - earlier for earlier, later in pairwise(turns)] == pytest.approx([1.2] * 4, abs=1e-3)


def test_an_offline_devices_cloud_value_is_stale():
    plug = Plug(SECRET)
    with bench(plug.shelly_cloud(), **CLOUD) as (_, driver):
        plug.online = False
        assert "offline" in driver.read(5).stale and driver.output.on is None


def test_home_assistant_units_are_read_each_time_and_age_is_shown():
    path, energy = "/api/states/sensor.plug", {"/api/states/sensor.kwh": entity("0.042", "kWh")}
    settings = ASSISTANT | {"entities": {"current": "sensor.plug", "energy": "sensor.kwh"}}
    with bench({path: entity("312", "mA")} | energy, **settings) as (meter, driver):
        reading = driver.read(5)
        assert (reading.current_a, reading.energy_j) == pytest.approx((0.312, 151_200))
        assert driver.control is None and not driver.info.warnings
        meter.routes[path] = entity("2", "A", last_updated="2022-05-10T16:14:55.830280+00:00")
        assert driver.read(5).current_a == 2 and "not changed since 2022-05-1" in driver.info.warnings[0]
        meter.routes[path] = entity("2", "VA")
        with pytest.raises(InputError, match="the unit 'VA'"):
            driver.read(5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"profile": None}, "give a `profile`"),
        ({"profile": "shely"}, "shelly-cloud"),
        ({"url": "http://admin:s3cret@127.0.0.1"}, "no credentials"),
        ({"password_env": "s3cret"}, "password_env"),
        ({"url": "ftp://127.0.0.1"}, "http://HOST"),
        ({"url": "127.0.0.1:99999"}, "Port out of range"),
        ({"fields": {"current": "i"}}, "current needs a `unit`"),
        ({"fields": {"power": {"path": "p", "unit": "mA"}}}, "W or mW"),
        ({"fields": {"voltage": {"path": "v", "unit": "V"}}}, "`current` or `power`"),
        ({"profile": "tasmota", "channel": 0}, "from 1"),
        ({"profile": "home-assistant"}, "needs `entities`"),
        ({"profile": "shelly-cloud"}, "needs `device`"),
    ],
)
def test_bad_settings_name_the_cause(settings, message):
    with pytest.raises(ValidationError, match=message) as error:
        make_driver({"driver": "http", "profile": "realtime", "url": "127.0.0.1"} | settings)
    assert "s3cret" not in str(error.value)


def test_identity_tells_channels_apart_but_not_spellings():
    def identity(url, **settings):
        return make_driver({"driver": "http", "profile": "shelly", "url": url} | settings).identity

    assert identity("localhost") == identity("http://LOCALHOST:80/") != identity("localhost", channel=1)
    assert "s3cret" not in identity("localhost/?key=s3cret")
