"""The circuit breaker: notices a run that has stopped getting anywhere."""

import json
import re
from contextlib import suppress
from typing import Any

from ampdiff.agent.transcript import Call, Step, Stop
from ampdiff.operations.envelope import Envelope

_TIMES = 3
_MOMENTS = re.compile(
    r"""\d{4}-\d\d-\d\d[T\ ][\d:.]+(?:Z|[-+][\d:]+)?           # ISO 8601
    | \b\d\d?:\d\d:\d\d(?:\.\d+)?                              # a time of day
    | \b[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?\b                    # Unix time, in s to ns
    | \b[\d.]{1,20}\ ?[µa-z]{1,7}\ ago\b
    | \b(?:time|timestamp|ts|now|elapsed|uptime|age|[a-z]{1,20}_at)(?:_s|_ms)?\\?"?\ ?[:=]\ ?[\d.e+]+""",
    re.VERBOSE,
)
#: Live readings within this many standard deviations, or this share, of an earlier one are the same result.
_NOISE_WIDTHS = 4
_SAME_LEVEL = 0.01


def _timeless(text: str) -> str:
    return _MOMENTS.sub("", text)


def _levels(data: dict[str, Any]) -> list[tuple[str, float, float]]:
    """The meter, value and noise of each live reading in an answer."""
    with suppress(KeyError, TypeError, ValueError):
        if "window_s" in data:
            return [("window", float((data["current_a"] or data["power_w"])["mean"]), 0.0)]
        return [
            (str(row["meter"]), float(row["current_a"] or row["power_w"] or 0), float(row["noise_a"] or 0))
            for row in data["readings"]
        ]
    return []


def _failure_of_job(data: dict[str, Any]) -> dict[str, str] | None:
    error = data.get("error")
    return (
        error if "job" in data and isinstance(error, dict) and {"code", "message"} <= error.keys() else None
    )


class Breaker:
    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._levels: dict[str, list[float]] = {}
        #: For each step, what its calls did, and the ways in which they failed unless one succeeded.
        self._outcomes: list[frozenset[str]] = []
        self._errors: list[set[str]] = []
        self._pending: list[tuple[str, set[str]]] = []

    def observe(self, call: Call, envelope: Envelope) -> bool:
        """Returns whether the call only repeats an earlier one. A look at a running job never does."""
        if call.tool == "get_job" and envelope.data.get("state") == "running":
            return False
        made = call.tool + json.dumps(call.arguments, sort_keys=True)
        errors = set()
        if error := envelope.error or _failure_of_job(envelope.data):
            # Either the same complaint, or the same call failing in the same way.
            outcome = f"{made}{error['code']}"
            errors = {outcome, _timeless(str(error["message"]))}
        else:
            outcome = made + self._essence(envelope)
        self._pending.append((outcome, errors))
        repeats = outcome in self._seen
        self._seen.add(outcome)
        return repeats

    def _essence(self, envelope: Envelope) -> str:
        if levels := _levels(envelope.data):
            return str([(meter, self._known_level(meter, value, noise)) for meter, value, noise in levels])
        data = {key: value for key, value in envelope.data.items() if key != "warnings"}
        return _timeless(envelope.summary + json.dumps(data, sort_keys=True))

    def _known_level(self, meter: str, value: float, noise: float) -> float:
        known = self._levels.setdefault(meter, [])
        margin = max(_NOISE_WIDTHS * noise, _SAME_LEVEL * abs(value))
        if not any(abs(value - level) <= margin for level in known):
            known.append(value)
        return next(level for level in known if abs(value - level) <= margin)

    def check(self, step: Step) -> None:
        """Call it after each step. Raises `Stop`. Calls of one step count once: the model had seen none fail."""
        pending, self._pending = self._pending or [(step.feedback, {step.feedback})] * bool(step.feedback), []
        if not pending:
            return
        self._outcomes.append(frozenset(outcome for outcome, _ in pending))
        failures = [errors for _, errors in pending]
        self._errors.append(set().union(*failures) if all(failures) else set())
        if len(self._errors) >= _TIMES and set.intersection(*self._errors[-_TIMES:]):
            what = step.calls[-1].tool if step.calls else "The model's reply"
            raise Stop("circuit_breaker", f"{what} failed in the same way {_TIMES} times running.")
        for period in range(1, len(self._outcomes) // _TIMES + 1):
            if self._outcomes[-period:] * _TIMES == self._outcomes[-period * _TIMES :]:
                raise Stop("circuit_breaker", f"The same calls gave the same results {_TIMES} times over.")
