"""Built-in families. Each is what a user could write in a `[meters.NAME]` table."""

from typing import Any

Table = dict[str, Any]
#: Pairs of a request or topic, and the path there at which a family's usual document starts.
Places = list[tuple[str, str]]

_PLUG = {"mains": True, "resolution_a": 1e-3, "resolution_w": 0.1}


def _at(places: Places, path: str, unit: str | None = None, minus: str | None = None) -> list[Table]:
    return [
        {"at": at, "path": root + path, "unit": unit, "minus": minus and root + minus, "optional": True}
        for at, root in places
    ]


def _switch(at: str, body: str | None, on: str, off: str) -> Table:
    """Commands in which `%s` stands for the state."""
    return {
        name: {"at": at.replace("%s", word), "body": body and body.replace("%s", word)}
        for name, word in (("switch_on", on), ("switch_off", off))
    }


def _tasmota(sensors: Places, relays: Places, switch: Table) -> Table:
    fields = {
        "power": _at(sensors, "ENERGY.Power", "W"),
        "current": _at(sensors, "ENERGY.Current", "A"),
        "voltage": _at(sensors, "ENERGY.Voltage", "V"),
        "energy": _at(sensors, "ENERGY.Total", "kWh"),
        "timestamp": _at(sensors, "Time"),
        "output": _at(relays, "POWER{channel}") + _at(relays, "POWER"),
    }
    return _PLUG | {"model": "Tasmota", "resolution_w": 1.0, "first_channel": 1, "fields": fields | switch}


def _shelly_gen1(status: Places, switch: Table) -> list[Table]:
    plug = {
        "power": _at(status, "meters.{channel}.power", "W"),
        "energy": _at(status, "meters.{channel}.total", "Wmin"),
        "valid": _at(status, "meters.{channel}.is_valid"),
        "output": _at(status, "relays.{channel}.ison"),
    }
    clamp = {
        "power": _at(status, "emeters.{channel}.power", "W"),
        "current": _at(status, "emeters.{channel}.current", "A"),
        "voltage": _at(status, "emeters.{channel}.voltage", "V"),
        "energy": _at(status, "emeters.{channel}.total", "Wh"),
        "valid": _at(status, "emeters.{channel}.is_valid"),
    }
    return [clamp, plug | switch]


def _shelly_gen2(status: Places, switch: Table, component_topic: str | None = None) -> list[Table]:
    def of(component: str) -> Places:
        own_topic = [(component_topic + component, "")] if component_topic else []
        return [(at, f"{root}{component}.") for at, root in status] + own_topic

    def meter(component: str, power: str, prefix: str = "") -> Table:
        keys = (("power", power, "W"), ("current", "current", "A"), ("voltage", "voltage", "V"))
        return {name: _at(of(component), prefix + key, unit) for name, key, unit in keys}

    def plug(component: str) -> Table:
        energy = _at(of(component), "aenergy.total", "Wh", minus="ret_aenergy.total")
        return meter(component, "apower") | {"energy": energy}

    phases = _at(of("emdata:0"), "{phase}_total_act_energy", "Wh") + _at(of("emdata:0"), "{phase}_act", "Wh")
    return [
        plug("switch:{channel}") | {"output": _at(of("switch:{channel}"), "output")} | switch,
        plug("pm1:{channel}"),
        meter("em1:{channel}", "act_power")
        | {"energy": _at(of("em1data:{channel}"), "total_act_energy", "Wh")},
        meter("em:0", "act_power", "{phase}_") | {"energy": phases},
    ]


def _entity(name: str) -> Table:
    return {
        "at": f"/api/states/{{{name}_entity}}",
        "path": "state",
        "unit_path": "attributes.unit_of_measurement",
    }


_REALTIME = [("/api/v1/realtime", "")]
_CLOUD_STATUS = [("/v2/devices/api/get", "0.status.")]
_CLOUD_SWITCH = _switch(
    "/v2/devices/api/set/switch", '{"id": "{device}", "channel": {channel}, "on": %s}', "true", "false"
)

HTTP_PROFILES: dict[str, Table] = {
    "realtime": {
        "interval_s": 0.2,
        "fields": {
            "current": {"at": "/api/v1/realtime", "path": "current", "unit": "A"},
            "voltage": _at(_REALTIME, "voltage", "V"),
            "power": _at(_REALTIME, "power", "W"),
            "energy": _at(_REALTIME, "energy", "kWh"),
            "timestamp": _at(_REALTIME, "timestamp"),
        },
    },
    "tasmota": _tasmota(
        [("/cm?cmnd=Status%2010", "StatusSNS.")],
        [("/cm?cmnd=Power{channel}", "")],
        _switch("/cm?cmnd=Power{channel}%20%s", None, "ON", "OFF"),
    )
    | {
        "secret_query": {"user": "{username}", "password": "{password}"},
        "errors": [{"path": "WARNING", "bad_login": True}, {"path": "Command"}],
    },
    "shelly": _PLUG
    | {
        "model": "Shelly",
        "errors": [{"path": "message"}],
        "fields": _shelly_gen2(
            [("/rpc/Shelly.GetStatus", "")],
            _switch("/rpc/Switch.Set?id={channel}&on=%s", None, "true", "false"),
        )
        + _shelly_gen1([("/status", "")], _switch("/relay/{channel}?turn=%s", None, "on", "off")),
    },
    "shelly-cloud": _PLUG
    | {
        "model": "Shelly Cloud",
        "interval_s": 5.0,
        "request_gap_s": 1.2,
        "body": '{"ids": ["{device}"], "select": ["status"]}',
        "secret_query": {"auth_key": "{token}"},
        "errors": [{"path": "errors"}, {"path": "error"}, {"path": "isok", "equals": False}],
        "online": {"at": "/v2/devices/api/get", "path": "0.online"},
        "warnings": ["The cloud's values lag the device by an unknown time."],
        "fields": _shelly_gen2(_CLOUD_STATUS, _CLOUD_SWITCH) + _shelly_gen1(_CLOUD_STATUS, _CLOUD_SWITCH),
    },
    "home-assistant": {
        "model": "Home Assistant",
        "mains": True,
        "cached": True,
        "fields": {
            "power": _entity("power"),
            "current": _entity("current"),
            "voltage": _entity("voltage") | {"optional": True},
            "energy": _entity("energy") | {"optional": True},
            "timestamp": [_entity(name) | {"path": "last_updated"} for name in ("power", "current")],
            "output": {"at": "/api/states/{switch_entity}", "path": "state"},
        }
        | _switch("/api/services/switch/turn_%s", '{"entity_id": "{switch_entity}"}', "on", "off"),
    },
}

#: By profile, what to try on a device that takes the connection and has never answered.
NEVER_ANSWERS = {
    "tasmota": "Recent Tasmota has its HTTP API off: run `SetOption128 1` in its web console.",
}

_RPC = '{"id": 1, "src": "{topic}/ampdiff", '

MQTT_PROFILES: dict[str, Table] = {
    "tasmota": _tasmota(
        [("tele/{topic}/SENSOR", ""), ("stat/{topic}/STATUS10", "StatusSNS.")],
        [("stat/{topic}/RESULT", ""), ("tele/{topic}/STATE", "")],
        _switch("cmnd/{topic}/POWER{channel}", "%s", "ON", "OFF"),
    )
    | {
        "online": {"at": "tele/{topic}/LWT"},
        "ask": [{"at": "cmnd/{topic}/Status", "body": "10"}, {"at": "cmnd/{topic}/State"}],
        "answer_topic": "stat/{topic}/STATUS10",
        "silence_s": 630.0,
        "interval_s": 1.0,
    },
    "zigbee2mqtt": _PLUG
    | {
        "model": "Zigbee2MQTT",
        "resolution_w": 1.0,
        "silence_s": 66_000.0,
        "online": [
            {"at": at, "path": path}
            for at in ("{base}/bridge/state", "{topic}/availability")
            for path in ("state", "")
        ],
        "ask": {"at": "{topic}/get", "body": '{"power": ""}'},
        "warnings": ["A Zigbee plug often reports only changes of several watts, and may repeat old values."],
        "fields": {
            "power": {"path": "power", "unit": "W"},
            "current": _at([("", "")], "current", "A"),
            "voltage": _at([("", "")], "voltage", "V"),
            "energy": _at([("", "")], "energy", "kWh"),
            "timestamp": "last_seen",
            "output": "state",
        }
        | _switch("{topic}/set", '{"state": "%s"}', "ON", "OFF"),
    },
    "shelly": _PLUG
    | {
        "model": "Shelly",
        "silence_s": 150.0,
        "online": {"at": "{topic}/online"},
        "ask": {"at": "{topic}/rpc", "body": _RPC + '"method": "Shelly.GetStatus"}'},
        "answer_topic": "{topic}/ampdiff/rpc",
        "interval_s": 1.0,
        "fields": [
            *_shelly_gen2(
                [("{topic}/ampdiff/rpc", "result."), ("{topic}/events/rpc", "params.")],
                _switch(
                    "{topic}/rpc",
                    _RPC + '"method": "Switch.Set", "params": {"id": {channel}, "on": %s}}',
                    "true",
                    "false",
                ),
                component_topic="{topic}/status/",
            ),
            {
                "power": _at([("{topic}/relay/{channel}/power", "")], "", "W"),
                "energy": _at([("{topic}/relay/{channel}/energy", "")], "", "Wmin"),
                "output": {"at": "{topic}/relay/{channel}"},
            }
            | _switch("{topic}/relay/{channel}/command", "%s", "on", "off"),
            {
                "power": _at([("{topic}/emeter/{channel}/power", "")], "", "W"),
                "current": _at([("{topic}/emeter/{channel}/current", "")], "", "A"),
                "voltage": _at([("{topic}/emeter/{channel}/voltage", "")], "", "V"),
                "energy": _at([("{topic}/emeter/{channel}/total", "")], "", "Wh"),
            },
        ],
    },
}
