"""A check's result in the formats that CI systems read."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from ampdiff.answers.base import Line
from ampdiff.core.markup import markdown_text
from ampdiff.text.reply import Reply

_VERDICTS = {"better": True, "same": True, "worse": False, "inconclusive": None}
_WORDS = {True: "passed", False: "**failed**", None: "cannot tell"}
_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


@dataclass(frozen=True)
class _Case:
    name: str
    passed: bool | None
    text: str


def unjudged(reason: str) -> Reply:
    """Stand in for a result, so that a CI system never reads an earlier run's files."""
    data: dict[str, Any] = {
        "against_previous": None,
        "against_baseline": None,
        "budgets": [],
        "passed": False,
    }
    return Reply(lines=[Line(f"Nothing was judged. {reason}")], data=data)


def _cases(result: Reply) -> Iterator[_Case]:
    data = result.data
    for name in ("previous", "baseline"):
        if against := data[f"against_{name}"]:
            yield _Case(f"against {name}", _VERDICTS[against["verdict"]], against["summary"])
    for budget in data["budgets"]:
        name = " ".join(filter(None, ["budget", budget["basis"], budget["meter"], budget["mode"]]))
        yield _Case(name, budget["passed"], budget["summary"])
    for other in (others := data.get("other_checks", ())):
        yield _Case(other["name"], other["passed"], other["summary"])
    if not (data["against_previous"] or data["against_baseline"] or data["budgets"] or others):
        yield _Case("measurement", data["passed"], result.summary)


def junit(result: Reply) -> str:
    """A case that cannot tell is skipped."""
    cases = list(_cases(result))
    verdicts = [case.passed for case in cases]
    counts = {
        "tests": len(cases),
        "failures": verdicts.count(False),
        "errors": 0,
        "skipped": verdicts.count(None),
    }
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(suites, "testsuite", {key: str(count) for key, count in counts.items()})
    suite.set("name", "ampdiff")
    for case in cases:
        element = ElementTree.SubElement(suite, "testcase", classname="ampdiff.check", name=case.name)
        if not case.passed:
            ElementTree.SubElement(
                element, "skipped" if case.passed is None else "failure", message=case.text
            )
        ElementTree.SubElement(element, "system-out").text = case.text
    ElementTree.SubElement(suite, "system-out").text = "\n".join([result.summary, *result.warnings])
    ElementTree.indent(suites)
    text = _NOT_IN_XML.sub("\ufffd", ElementTree.tostring(suites, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'


def markdown(result: Reply) -> str:
    lines = ["### Power check", "", markdown_text(result.lines[0].text), ""]
    lines += ["| Check | Result | Detail |", "|---|---|---|"]
    lines += [
        f"| {markdown_text(case.name)} | {_WORDS[case.passed]} | {markdown_text(case.text)} |"
        for case in _cases(result)
    ]
    return (
        "\n".join([*lines, "", *(f"- {markdown_text(warning)}" for warning in result.warnings)]).rstrip()
        + "\n"
    )


def bencher(result: Reply) -> str:
    """Bencher Metric Format: one benchmark for the mode. A session that may be of a dead board gives none."""
    data: Mapping[str, Any] = result.data
    measures = {}
    key = "mean_current_a" if "mean_current_a" in data else "mean_power_w"
    if interval := data.get("interval_a") or data.get("interval_w"):
        low, high = interval
        measures[key] = {"value": data[key], "lower_value": low, "upper_value": high}
        if data["sleep_current_a"] is not None:
            measures["sleep_current_a"] = {"value": data["sleep_current_a"]}
    slugs = {key.replace("_", "-"): metric for key, metric in measures.items()}
    return json.dumps({data["mode"] or "power": slugs} if slugs else {}, indent=1) + "\n"
