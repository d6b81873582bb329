"""Programs and stored sessions from an earlier release keep working."""

import inspect
import json
import runpy
import shutil
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel
from support.answers import TESTER
from support.bench import SIM

import ampdiff
from ampdiff.agent.transcript import load_transcript
from ampdiff.drivers.catalog import BUILT_IN, driver_class
from ampdiff.findings.comparing import comparison_of
from ampdiff.fleet.details import FleetSession
from ampdiff.lab.jobs import Job
from ampdiff.operations.catalog import every_tool
from ampdiff.operations.dispatcher import Dispatcher
from ampdiff.operations.schema import Signature
from ampdiff.project.settings.config import Settings

HERE = Path(__file__).parent
REFERENCE = runpy.run_path(str(HERE.parents[1] / "scripts/generate_reference.py"))


def call_shape(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [
        p.replace(annotation=p.empty, default=p.default if p.default is p.empty else ...) for p in parameters
    ]
    return str(inspect.Signature(bare)).replace("Ellipsis", "...")


def python_surface():
    for name in set(ampdiff.__all__) - {"__version__"}:
        value = getattr(ampdiff, name)
        if inspect.isclass(value) and issubclass(value, BaseModel):
            # Models are built on first use, and have no signature of their own until then.
            value.model_rebuild()
        yield f"python {name}{call_shape(value)}"
        for member, attribute in vars(value).items() if inspect.isclass(value) else ():
            if not member.startswith(("_", "model_")):
                yield f"python {name}.{member}{call_shape(attribute) if inspect.isfunction(attribute) else ''}"


def nested_models(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from nested_models(argument)


def config_keys(model, prefix):
    for attribute, field in model.model_fields.items():
        name = field.alias or attribute
        yield prefix + name
        for nested in nested_models(field.annotation):
            yield from config_keys(nested, f"{prefix}{name}.")


def surface():
    lines = [*python_surface(), *config_keys(Settings, "config ")]
    for driver in BUILT_IN:
        own = set(config_keys(driver_class(driver).Settings, "")) - set(ampdiff.MeterSettings.model_fields)
        lines += [f"config meters[{driver}].{key}" for key in own]
    for tool in every_tool():
        lines.append(f"tool {tool.name} {tool.effect.value}")
        signature = Signature(tool, None)
        for name, parameter in signature.parameters.items():
            kind = REFERENCE["type_name"](signature.schema["properties"][name]).replace("`", "")
            lines.append(f"tool {tool.name} {name}{'' if parameter.required else '?'}: {kind}")
    for kind in REFERENCE["answer_sources"]():
        for path, name, is_optional, _ in REFERENCE["key_rows"](kind):
            lines.append(f"data {kind.__name__} {path}{'?' if is_optional else ''}: {name.replace('`', '')}")
    for path, command in REFERENCE["commands"]():
        lines += [f"command {path}", *(f"command {path} {REFERENCE['spelling'](p)}" for p in command.params)]
    return sorted(set(lines))


def test_the_public_surface_changes_only_on_purpose():
    assert surface() == (HERE / "surface.txt").read_text(encoding="utf-8").splitlines()


def test_a_session_of_format_1_opens_whole(bench):
    shutil.copytree(HERE / "format-1", bench.configure("").folder / ".ampdiff/sessions/stored")
    main = bench.ok("analyze_power_session", session="released", meter="main")
    assert (main["state"], main["samples"], main["duration_s"], main["coverage"]) == (
        "complete",
        9000,
        10,
        0.9,
    )
    assert (main["charge_c"], main["energy_j"]) == pytest.approx((9 * 109.9e-6, 3 * 9 * 109.9e-6), rel=1e-5)
    assert main["sleep_current_a"] == pytest.approx(10e-6, rel=0.01)
    session = bench.session("stored")
    fast, slow = session.streams["main"], session.streams["plug"]
    assert sum(int(block.digital.sum()) for block in fast.blocks()) == 90
    assert ([gap.reason for gap in fast.gaps()], [m.label for m in fast.markers()]) == (
        ["unplugged"],
        ["启动"],
    )
    assert (fast.output, session.manifest.provenance["mode"]) == ("on", "sleep")
    assert (slow.stats("power_w").integral, slow.stats("power_w").samples) == (pytest.approx(28), 2)


def test_a_transcript_a_job_and_a_fleets_row_of_format_1_open():
    records = HERE / "records-1"
    (turn,) = load_transcript(records / "transcript.json").turns
    assert (turn.question, turn.answer, turn.usage.input_tokens) == ("有哪些电表？", "有一个电表。", 6252)
    assert [(call.tool, call.status) for call in turn.calls] == [("list_meters", "ok")]
    job = Job.read(records)
    assert (job.plan.kind, job.state, job.result["passed"]) == ("check", "done", True)
    shipped = FleetSession("shipped", [(records / "fleet-details.json").read_text(encoding="utf-8")])
    found = comparison_of([shipped], [shipped])
    assert (found.verdict, found.baseline) == ("same", pytest.approx(150.569e-6, rel=1e-5))


EVERYTHING = """
voltage_v = 3.3
max_voltage_v = 3.6
[meters.sensor]
driver = "sim"
description = "sensor rail"
[device]
build = ["make"]
flash = ["make", "flash"]
modes.sleep.command = ["make", "sleep"]
modes.active.command = ["make", "active"]
[fleet]
url = "http://127.0.0.1:8123"
"""


def listed(bench, text):
    (bench.folder / ".git").mkdir()
    return Dispatcher(bench.configure(text).project, TESTER).listed


def test_the_tool_list_is_small(bench):
    tools = listed(bench, SIM + EVERYTHING)
    assert {"bisect_power_regression", "query_power_fleet", "read_power_sensor"} <= set(tools)
    described = [
        {"name": n, "description": s.operation.description, "inputSchema": s.schema} for n, s in tools.items()
    ]
    size = len(json.dumps(described, ensure_ascii=False, separators=(",", ":")).encode())
    assert size <= min(13_000, 550 * len(tools))


def test_one_read_only_meter_lists_few_tools(bench):
    assert len(listed(bench, SIM)) <= 18


@pytest.mark.parametrize("tool", every_tool(), ids=lambda tool: tool.name)
def test_schemas_are_flat_and_described(tool):
    portable = {"type", "description", "enum", "items", "minimum", "maximum", "maxLength", "maxItems"}
    assert len(tool.name) <= 30 and tool.description
    for spec in Signature(tool, None).schema["properties"].values():
        assert set(spec) <= portable and spec["description"]
        assert spec.get("items", spec)["type"] in ("string", "number", "integer", "boolean")


if __name__ == "__main__":
    (HERE / "surface.txt").write_text("\n".join(surface()) + "\n", encoding="utf-8", newline="\n")
