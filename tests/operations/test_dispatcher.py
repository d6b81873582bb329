import json
import subprocess
import sys
from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator, Field, StringConstraints
from support.answers import TESTER, allow_tools
from support.bench import SIM

from ampdiff import tool
from ampdiff.core.errors import InputError
from ampdiff.operations.dispatcher import Dispatcher
from ampdiff.operations.schema import Signature

SUPPLY = SIM + "voltage_v = 3.3\nmax_voltage_v = 3.6\nmin_voltage_v = 1.8\nmax_current_a = 0.1\n"


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("read_power_now", {"metre": "main"}, "did you mean 'meter'"),
        ("read_power_now", {"meter": "mian"}, "Did you mean main"),
        ("read_power_stats", {"window": "2h"}, "'30m'"),
        ("read_power", {}, "read_power_now"),
        ("mark_power_event", {}, "'label' is missing"),
        ("start_power_logging", {"duration": "soon"}, "not a duration"),
        ("start_power_logging", {"duration": "0s"}, "more than 0 s"),
        ("start_power_logging", {"name": "last"}, "cannot name"),
        ("stop_power_logging", {}, "No session is recording"),
        ("analyze_power_session", {"session": "last", "start_s": float("nan")}, "finite"),
        ("analyze_power_session", {"session": "../../nothing"}, "no session or file"),
        ("set_power_supply", {"meter": "main", "on": True, "voltage_v": "nan"}, "finite"),
        ("set_power_supply", {"meter": "main", "on": True, "voltage_v": True}, "true or false"),
    ],
)
def test_a_wrong_call_is_refused_with_its_cause(bench, name, arguments, expected):
    answer = bench.configure(SUPPLY).call(name, **arguments)
    assert (answer["status"], set(answer["error"])) == ("error", {"code", "message", "hint", "time"})
    assert expected in answer["summary"]
    assert bench.pid() is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SIM + "volage_v = 3", "'meters.main.volage_v' (did you mean 'voltage_v'?)"),
        ("[metres.main]", "did you mean 'meters'"),
        ('[meters.now]\ndriver = "sim"', "cannot name a meter"),
        ('[meters.main]\ndriver = "pkk2"', "ppk2"),
        ("[meters.main]", "'meters.main.driver' is missing"),
        (SIM + 'fed_by = "main"', "loop"),
        (SIM + 'fed_by = "other"', "not a meter"),
        (SIM + "max_voltage_v = nan", "finite"),
        ("[meters", "cannot be read"),
    ],
)
def test_a_broken_configuration_is_explained(bench, text, expected):
    answer = bench.configure(text).call("list_meters")
    assert answer["status"] == "error"
    assert expected in answer["summary"]


def test_tools_are_listed_only_where_they_can_serve(bench):
    def listed(text, **options):
        return set(Dispatcher(bench.configure(text).project, TESTER, **options).listed)

    assert "read_power_now" not in listed("")
    assert not {"read_power_main", "set_power_supply"} & listed(SIM)
    assert {"read_power_main", "read_power_b", "set_power_supply"} <= listed(
        SUPPLY + SIM.replace("main", "b")
    )
    assert not {"set_power_supply", "start_power_logging", "stop_power_logging"} & listed(
        SUPPLY, read_only=True
    )
    refused = Dispatcher(bench.project, TESTER, read_only=True).call("start_power_logging", {})
    assert refused.status == "denied"


def test_a_tool_must_be_fully_declared():
    def undescribed(count: int):
        """Count."""

    with pytest.raises(TypeError, match="effect"):
        tool()
    with pytest.raises(TypeError, match="docstring"):
        tool(effect="read")(lambda: None)
    with pytest.raises(TypeError, match="Annotated"):
        Signature(tool(effect="read")(undescribed), None)


def test_the_limits_of_a_users_parameter_are_kept_or_refused():
    def limited(hint):
        def count(value: hint):
            """Count."""

        return Signature(tool(effect="read")(count), None)

    probe = limited(Annotated[int, Field(description="Which probe", ge=1, lt=5)])
    assert probe.validate({"value": "4"}) == {"value": 4}
    name = limited(Annotated[str, Field(description="Its name", pattern="^[a-z]+$")])
    for signature, value in ((probe, 0), (probe, 5), (probe, 1.5), (name, "A1")):
        with pytest.raises(InputError, match="value: "):
            signature.validate({"value": value})
    for kind, check in (
        (int, AfterValidator(abs)),
        (str, StringConstraints(max_length=3, to_upper=True)),
        (Literal[0, 1], Field(ge=1)),
        (list[int], Field(ge=1)),
    ):
        with pytest.raises(TypeError, match="cannot be limited by"):
            limited(Annotated[kind, "Which", check])


def test_calls_are_audited_with_their_approval(bench):
    order = []

    @tool(effect="read")
    def look():
        """Note a look."""
        order.append("look")
        return "seen"

    @tool(effect="write")
    def change(step: Annotated[int, "Which"]):
        """Fail at step 2."""
        order.append(step)
        return {"ratio": 1 / (2 - step)}

    dispatcher = Dispatcher(bench.configure("").project, TESTER, extra=[look, change])
    calls = [
        ("change", {"step": 1}),
        ("look", {}),
        ("look", {}),
        ("change", {"step": 2}),
        ("change", {"step": 3}),
    ]
    answers = [
        dispatcher.call(*call, approve=lambda _, asked: "step=3" not in asked.question) for call in calls
    ]
    assert order == [1, "look", "look", 2]
    assert [answer.status for answer in answers] == ["ok", "ok", "ok", "error", "denied"]
    audit = [json.loads(line) for line in (bench.folder / ".ampdiff/audit.jsonl").read_text().splitlines()]
    assert [(entry["status"], entry["approval"]) for entry in audit[-2:]] == [
        ("error", "asked"),
        ("denied", None),
    ]


@pytest.mark.parametrize("beyond", [{"voltage_v": 3.61}, {"voltage_v": 1.0}, {"current_limit_a": 0.2}])
def test_limits_refuse_and_never_block_switching_off(bench, beyond):
    answer = bench.configure(SUPPLY).call(
        "set_power_supply", meter="main", on=True, approve=lambda *_: True, **beyond
    )
    assert (answer["status"], answer["error"]["code"]) == ("denied", "beyond_limits")
    assert bench.ok("set_power_supply", meter="main", on=False, **beyond)["output"] == "off"


def test_the_recorder_itself_enforces_the_limits_as_they_are_now(bench):
    bench.configure(SUPPLY).ok("set_power_supply", meter="main", on=True, voltage_v=3.5)
    (link,) = bench.project.links()
    bench.configure(SUPPLY.replace("3.6", "3.4"))
    with pytest.raises(Exception, match=r"above main's limit of 3\.4 V"):
        link.send("switch", lifetime_s=30, on=True, voltage_v=3.5)()


def test_a_supply_change_is_marked_and_an_unpowered_reading_says_so_first(bench):
    session = bench.configure(SUPPLY).ok("start_power_logging")["session"]
    bench.ok("set_power_supply", meter="main", on=False)
    bench.ok("read_power_now")
    assert bench.call("read_power_now")["summary"].startswith("main's output is off")
    assert any("supply change" in warning for warning in bench.ok("read_power_stats")["warnings"])
    bench.ok("stop_power_logging")
    stream = bench.session(session).streams["main"]
    assert (stream.output, [marker.label for marker in stream.markers()]) == ("off", ["output off"])


def test_standing_permission_lapses_with_the_limits(bench):
    denied = bench.configure(SUPPLY).call("set_power_supply", meter="main", on=True)
    assert denied["status"] == "denied"
    assert "ampdiff allow set_power_supply" in denied["error"]["hint"]
    allow_tools(bench.project, "set_power_supply")
    assert (
        bench.configure(SUPPLY.replace("MCU", "Main")).call("set_power_supply", meter="main", on=True)[
            "status"
        ]
        == "ok"
    )
    assert (
        bench.configure(SUPPLY.replace("3.6", "5")).call("set_power_supply", meter="main", on=True)["status"]
        == "denied"
    )


def test_importing_is_quiet(home):
    code = "import logging, ampdiff\n[getattr(ampdiff, name) for name in ampdiff.__all__]\nimport ampdiff.server.app\n"
    code += "assert not logging.root.handlers and logging.root.level == logging.WARNING"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr, list(home.iterdir())) == (0, "", "", [])


def test_windows_refuses_a_meter_that_could_not_have_a_folder(bench, monkeypatch):
    monkeypatch.setattr("ampdiff.system.WINDOWS", True)
    assert "'aux'" in bench.configure('[meters.aux]\ndriver = "sim"').call("list_meters")["error"]["message"]
    assert bench.configure('[meters.aux1]\ndriver = "sim"').call("list_meters")["status"] == "ok"
