"""What a job found, in a word, and the comparisons that it rests on."""

from collections.abc import Iterator
from typing import Any

from ampdiff.answers.jobs import JobRow

#: The stored `data` of a job's answer. An earlier release may have written it.
Result = dict[str, Any]

_STATES = {"running": ("running", "warn"), "failed": ("did not finish", "bad")}
_CHECKS = {True: ("passed", "better"), False: ("failed", "worse"), None: ("cannot tell", "inconclusive")}
_BISECTS = {
    "commit": ("commit found", "worse"),
    "range": ("one of several commits", "worse"),
    "gradual": ("gradual rise", "worse"),
    "no_regression": ("no regression", "better"),
}
_REFERENCES = {"against_previous": "the previous run", "against_baseline": "the baseline"}


def outcome_of(job: JobRow) -> dict[str, Any]:
    word, tone = _word(job)
    comparisons = _comparisons(job.kind, job.result) if job.result else ()
    return {"word": word, "tone": tone, "comparisons": list(comparisons)}


def _word(job: JobRow) -> tuple[str, str]:
    if job.state != "done" or not job.result:
        return _STATES.get(job.state, (job.state, ""))
    match job.kind:
        case "check":
            return _CHECKS[job.result.get("passed")]
        case "bisect":
            return _BISECTS.get(job.result.get("outcome", ""), ("done", ""))
        case "experiment":
            return (
                ("ranked", "better") if job.result.get("clear") else ("ranked, with doubts", "inconclusive")
            )
    return "done", ""


def _comparisons(kind: str, result: Result) -> Iterator[dict[str, Any]]:
    match kind:
        case "check":
            yield from _of_check(result)
        case "bisect":
            yield from _of_bisect(result)
        case "experiment":
            yield from _of_experiment(result)


def _link(label: str, baseline: list[str], candidate: list[str], verdict: str | None) -> dict[str, Any]:
    return {"label": label, "baseline": baseline, "candidate": candidate, "verdict": verdict}


def _of_check(result: Result) -> Iterator[dict[str, Any]]:
    """One reference may be both the previous run and the baseline. It then gets one link."""
    links = {}
    for key, name in _REFERENCES.items():
        if against := result.get(key):
            is_usual = bool(against.get("usual"))
            label = "Against the usual level" if is_usual else f"Against {name}"
            link = _link(label, _runs(against), _runs(result), against["verdict"])
            links[tuple(link["baseline"])] = link | {"usual": is_usual}
    yield from links.values()


def _runs(side: Result) -> list[str]:
    return list(side.get("sessions") or [side["session"]])


def _of_bisect(result: Result) -> Iterator[dict[str, Any]]:
    ends = result.get("ends") or _ends_by_order(result)
    before, after = ([run["session"] for run in result["measured"] if run["commit"] == end] for end in ends)
    label = f"{ends[1][:7]} against {ends[0][:7]}"
    yield _link(label, before, after, result["comparison"]["verdict"])


def _ends_by_order(result: Result) -> list[str]:
    """Format 1 does not name them. A search measures its two ends first, and last the two around its suspects."""
    commits = [run["commit"] for run in result["measured"]]
    if (blamed := result["first_bad_commit"] or (result["range"] or [None])[-1]) is None:
        return list(dict.fromkeys(commits))[:2]
    return [next(commit for commit in reversed(commits) if commit != blamed), blamed]


def _of_experiment(result: Result) -> Iterator[dict[str, Any]]:
    ranking = result.get("ranking", [])
    for row in ranking[1:]:
        label = f"{_setting(row)} against {_setting(ranking[0])}"
        yield _link(label, ranking[0]["sessions"], row["sessions"], None)


def _setting(row: Result) -> str:
    volts = f"{row['voltage_v']:g} V" if "voltage_v" in row else None
    return " at ".join(filter(None, [row["mode"], volts]))
