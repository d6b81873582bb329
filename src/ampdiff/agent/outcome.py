"""What a run hands back: an answer with its caveats, or a partial result."""

from dataclasses import dataclass
from pathlib import Path

from ampdiff.agent.figures import unsupported
from ampdiff.agent.prices import ASSUMED
from ampdiff.agent.transcript import Stop, StopReason, Transcript, Turn, Usage
from ampdiff.core.errors import AmpdiffError
from ampdiff.core.result import Result
from ampdiff.operations.envelope import Envelope

_MOST_FINDINGS = 8
_MOST_FIGURES = 5


@dataclass(frozen=True)
class AgentRun:
    """How one question went."""

    #: The model's answer. If a guard ended the run: why, what was learned, and what still runs.
    answer: str
    stop_reason: StopReason
    #: How many replies the model gave.
    steps: int
    usage: Usage
    #: The saved conversation.
    transcript: Path
    #: Ids of the sessions and jobs that go on after the run.
    running: list[str]
    warnings: list[str]


def as_envelope(run: AgentRun) -> Envelope:
    usage = {
        "input_tokens": run.usage.input_tokens,
        "output_tokens": run.usage.output_tokens,
        "cached_tokens": run.usage.cached_tokens,
        "cost_usd": run.usage.cost_usd,
    }
    data = vars(run) | {"usage": usage}
    if run.stop_reason == "answered":
        return Envelope.of(Result(run.answer, data, run.warnings))
    hint = f"To go on from here, run `ampdiff chat --resume {run.transcript.stem}`."
    failure = Envelope.failure(
        AmpdiffError(run.answer.partition("\n")[0], hint=hint, code=run.stop_reason), data
    )
    return Envelope(failure.status, f"{run.answer}\n{hint}", failure.data, failure.error)


def partial_answer(turn: Turn, stop: Stop, running: dict[str, str]) -> str:
    lines = [f"The run stopped ({stop.reason}). {stop}"]
    # The last result of each distinct call.
    findings = {str(call): f"- {call.tool}: {call.brief}" for call in turn.calls}
    if findings:
        lines += ["What was learned:", *list(findings.values())[-_MOST_FINDINGS:]]
    if said := next((step.text.strip() for step in reversed(turn.steps) if step.text.strip()), None):
        lines.append(f"The model last said: {said}")
    if running:
        lines.append(f"Still running: {', '.join(f'{kind} {name}' for name, kind in running.items())}.")
    return "\n".join(lines)


def caveats(transcript: Transcript) -> list[str]:
    """What the reader must know about the last turn, whether or not the model passed it on."""
    turn = transcript.turns[-1]
    warnings = []
    if turn.stop_reason == "answered" and (foreign := unsupported(turn.answer, transcript.sources)):
        warnings.append(f"No tool gave these figures of the answer: {', '.join(foreign[:_MOST_FIGURES])}.")
    if any("simulated" in call.brief for call in turn.calls):
        warnings.append("Figures come from a simulated meter.")
    if denied := dict.fromkeys(call.tool for call in turn.calls if call.status == "denied"):
        warnings.append(f"Denied, and so not done: {', '.join(denied)}.")
    if turn.usage.cost_usd is None:
        warnings.append(
            f"The price of {turn.model} is unknown, so the budget assumed ${ASSUMED.input_usd:g} for a million input"
            f" tokens and ${ASSUMED.output_usd:g} for output. Set price_per_million under [agent]."
        )
    if turn.usage.estimated:
        warnings.append("Token counts are estimates where the model reported none.")
    return warnings
