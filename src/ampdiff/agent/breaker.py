"""The circuit breaker: notices a run that has stopped getting anywhere."""

import json
import re

from ampdiff.agent.transcript import Call, Step, Stop
from ampdiff.answers.analysis import Analysis
from ampdiff.answers.base import Answer, Worded
from ampdiff.answers.jobs import JobStatus
from ampdiff.answers.meters import Readings
from ampdiff.core.result import plain
from ampdiff.operations.dispatcher import Dispatcher
from ampdiff.operations.envelope import Envelope

_TIMES = 3
#: Times in what a user's own tool returns or raises, which would make every result look new.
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


def _levels(answer: Answer | None) -> list[tuple[str, float, float]]:
    """List the meter, value and noise of each live reading in an answer."""
    if isinstance(answer, Analysis) and answer.window_s and answer.mean.value is not None:
        return [("window", answer.mean.value, 0.0)]
    if isinstance(answer, Readings):
        return [
            (row.meter, row.current_a or row.power_w or 0.0, row.noise_a or 0.0) for row in answer.readings
        ]
    return []


def _failure(envelope: Envelope) -> tuple[str, str] | None:
    """Give the code and the message of a call that failed, or of the job that it looked at."""
    if error := envelope.exception:
        # Such a message is another program's.
        return error.code, _timeless(error.message) if error.code in ("internal", "failed") else error.message
    if isinstance(envelope.answer, JobStatus) and envelope.answer.error:
        return envelope.answer.error.code, envelope.answer.error.message
    return None


class Breaker:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._seen: set[str] = set()
        self._levels: dict[str, list[float]] = {}
        #: For each step, what its calls did, and the ways in which they failed unless one succeeded.
        self._outcomes: list[frozenset[str]] = []
        self._errors: list[set[str]] = []
        self._pending: list[tuple[str, set[str]]] = []

    def observe(self, call: Call, envelope: Envelope) -> bool:
        """Returns whether the call only repeats an earlier one. A look at a running job never does."""
        if self._dispatcher.polls(call.tool) and envelope.data.get("state") == "running":
            return False
        made = call.tool + json.dumps(call.arguments, sort_keys=True)
        errors = set()
        if failure := _failure(envelope):
            code, message = failure
            # Either the same complaint, or the same call failing in the same way.
            outcome = made + code
            errors = {outcome, message}
        else:
            outcome = made + self._essence(envelope)
        self._pending.append((outcome, errors))
        repeats = outcome in self._seen
        self._seen.add(outcome)
        return repeats

    def _essence(self, envelope: Envelope) -> str:
        if levels := _levels(envelope.answer):
            return str([(meter, self._known_level(meter, value, noise)) for meter, value, noise in levels])
        essence = envelope.summary + json.dumps(plain(envelope.reply.data), sort_keys=True)
        return _timeless(essence) if isinstance(envelope.answer, Worded) else essence

    def _known_level(self, meter: str, value: float, noise: float) -> float:
        known = self._levels.setdefault(meter, [])
        margin = max(_NOISE_WIDTHS * noise, _SAME_LEVEL * abs(value))
        if not any(abs(value - level) <= margin for level in known):
            known.append(value)
        return next(level for level in known if abs(value - level) <= margin)

    def check(self, step: Step) -> None:
        """Call it after each step. Raises `Stop`. Calls of one step count once: the model had seen none fail."""
        pending = self._pending
        self._pending = []
        if step.feedback and not pending:
            pending = [(step.feedback, {step.feedback})]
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
