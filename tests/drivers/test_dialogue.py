"""What `doctor --save` writes holds no secret, and replays as it is."""

import copy
import json

import pytest
from support.contract import make_driver, rigs
from support.dialogue import replay
from support.http_meter import HttpMeter
from support.pty_device import LineDevice
from support.scpi import Instrument

from ampdiff.core.errors import InputError
from ampdiff.drivers.dialogue import as_document, hold_dialogue

WITH_NO_BYTES = ("sim", "replay", "joulescope", "hwmon")


def saved(settings):
    return json.loads(
        json.dumps(as_document(hold_dialogue(make_driver(settings)), settings), allow_nan=False)
    )


@pytest.mark.parametrize("name", [name for name in sorted(rigs()) if name not in WITH_NO_BYTES])
def test_each_drivers_dialogue_replays_without_its_meter(name, request):
    with rigs()[name](request) as rig:
        was_on = rig.is_on and rig.is_on()
        hurried = {"interval_s": 0.05} if rig.settings["driver"] in ("http", "scpi") else {}
        document = saved(rig.settings | hurried)
        assert (rig.is_on and rig.is_on()) == was_on
    assert document["problem"] is None and document["samples"] > 1
    if was_on is not False:
        assert {key: document["means"][key] for key in rig.expected} == pytest.approx(rig.expected, rel=0.02)
    text = json.dumps(document)
    assert len(text) < 400_000
    assert not [private for private in (*rig.secrets, "127.0.0.1", "pytest") if private in text]
    replay(request, document)


def test_a_driver_with_no_bytes_says_so():
    with pytest.raises(InputError, match="no dialogue"):
        hold_dialogue(make_driver({"driver": "sim"}))


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [("0.0500", "0.0501", "current_a"), ("MEAS:CURR?", "MEAS:POWE?", "sent something")],
)
def test_a_replay_notices_another_value_or_command(request, old, new, complaint):
    with Instrument("rigol-dp800") as instrument:
        settings = {"driver": "scpi", "profile": "rigol-dp800", "resource": instrument.resource}
        document = saved(settings | {"interval_s": 0.01})
    changed = copy.deepcopy(document)
    for message in changed["messages"]:
        message["text"] = message["text"].replace(old, new)
    with pytest.raises(AssertionError, match=complaint):
        replay(request, changed)


def test_a_meter_that_is_not_understood_is_saved_too(request):
    with HttpMeter(routes={"/api/v1/realtime": {"amps": 0.25}}) as meter:
        document = saved({"driver": "http", "profile": "realtime", "url": meter.url})
    assert (document["problem"], document["messages"][-1]["text"]) == ("unavailable", '{"amps": 0.25}')
    replay(request, document)


def test_a_port_that_only_babbles_is_saved_too(request):
    with rigs()["ppk2"](request) as rig, rig.faults["garbled"]():
        document = saved(rig.settings)
    assert document["problem"] and document["samples"] == 0
    replay(request, document)


def test_no_secret_of_a_request_or_a_reply_is_saved(request, monkeypatch):
    monkeypatch.setenv("SECRET", "480913")
    reply = {
        "ma": "12.5",
        "unit": "mA",
        "echo": [480913, "480913", "hunter2"],
        "wifi": {"pin": 775533, "psk": "99887766", "lat": 48.1234},
    }
    place = "/T0kenT0kenT0kenT0ken0?apikey=hunter3"
    with HttpMeter(routes={f"/hunter4{place.partition('?')[0]}": reply}) as meter:
        settings = {"driver": "http", "url": f"{meter.url}/hunter4?k=hunter5", "token_env": "SECRET"}
        settings |= {"body": '{"password": "hunter6", "id": 1}', "secret_query": {"k2": "hunter7"}}
        settings |= {
            "fields": {"current": {"at": place, "path": "ma", "unit_path": "unit"}},
            "interval_s": 0.01,
        }
        document = saved(settings)
    text = json.dumps(document)
    assert not [
        each for each in ("hunter", "480913", "775533", "99887766", "48.1234", "T0ken") if each in text
    ]
    assert document["means"] == {"current_a": pytest.approx(0.0125)}
    replay(request, document)


def test_a_password_in_a_sketchs_banner_is_masked_across_reads(request, tmp_path):
    with LineDevice(tmp_path / "port") as sketch:
        sketch.say(*[b"\n"] * 10, b"WiFi pass", b"word: hun", b"ter2\n", b"to mqtt://me:hunter3@hub\n")
        sketch.say(*[b"3.3 V 2 mA\n"] * 8)
        document = saved({"driver": "serial-lines", "port": sketch.port})
    said = "".join(message["text"] for message in document["messages"])
    assert "WiFi password:****" in said and "ter2" not in said and "hunter" not in said
    replay(request, document)
