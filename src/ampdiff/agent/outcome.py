"""What a run hands back: an answer with its caveats, or a partial result."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ampdiff.agent.figures import unsupported
from ampdiff.agent.prices import ASSUMED
from ampdiff.agent.sources import Sources
from ampdiff.agent.transcript import Stop, StopReason, Transcript, Turn, Usage
from ampdiff.answers.agent import Conclusion, TokenUsage
from ampdiff.core.errors import AmpdiffError
from ampdiff.core.notes import Note, note, verbatim

_MOST_FINDINGS = 8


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


def as_conclusion(run: AgentRun) -> Conclusion:
    stopped = None
    if run.stop_reason != "answered":
        hint = f"To go on from here, run `ampdiff chat --resume {run.transcript.stem}`."
        stopped = AmpdiffError(f"The run stopped ({run.stop_reason}).", hint=hint, code=run.stop_reason)
    usage = TokenUsage(
        input_tokens=run.usage.input_tokens,
        output_tokens=run.usage.output_tokens,
        cached_tokens=run.usage.cached_tokens,
        cost_usd=run.usage.cost_usd,
    )
    return Conclusion(
        answer=run.answer,
        stop_reason=run.stop_reason,
        steps=run.steps,
        usage=usage,
        transcript=str(run.transcript),
        running=tuple(run.running),
        stopped=stopped,
        caveats=tuple(verbatim(run.warnings)),
    )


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


def caveats(transcript: Transcript, sources: Sources) -> Iterator[Note]:
    """Give what the reader must know about the last turn, whether or not the model passed it on."""
    turn = transcript.turns[-1]
    if turn.stop_reason == "answered" and (foreign := unsupported(turn.answer, transcript.sources)):
        yield note("unsupported_figures", figures=tuple(foreign))
    # An answer with no call of its own rests on the earlier ones.
    yield from sources.caveats(turn.calls or [call for each in transcript.turns for call in each.calls])
    if any(call.simulated for call in turn.calls):
        yield note("simulated_figures")
    if denied := dict.fromkeys(call.tool for call in turn.calls if call.status == "denied"):
        yield note("denied_calls", tools=tuple(denied))
    if turn.usage.cost_usd is None:
        yield note(
            "price_unknown", model=turn.model, input_usd=ASSUMED.input_usd, output_usd=ASSUMED.output_usd
        )
    if turn.usage.estimated:
        yield note("tokens_estimated")
