"""The loop: ask the model, run its calls, and again, until it answers or a guard ends the run."""

import sys
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace

from ampdiff.agent import context
from ampdiff.agent.breaker import Breaker
from ampdiff.agent.budget import Budget
from ampdiff.agent.calls import CallRunner, Deadline
from ampdiff.agent.coach import Coach
from ampdiff.agent.model import Listener, Model, ModelFailure, Prompt, Reply
from ampdiff.agent.prices import Tariff
from ampdiff.agent.profiles import profile_for
from ampdiff.agent.sources import Sources
from ampdiff.agent.transcript import Call, Event, Step, Stop, Transcript
from ampdiff.answers.base import Line
from ampdiff.core.errors import InputError
from ampdiff.core.units import counted, format_duration
from ampdiff.operations.dispatcher import Approver, Dispatcher
from ampdiff.operations.envelope import Envelope
from ampdiff.project.settings.agent import AgentSettings

_ATTEMPTS = 4
_FIRST_PAUSE_S = 1.0
#: Room that a request must leave in the model's context for its reply.
_REPLY_ROOM_TOKENS = 400
_CUT_OFF = "Your reply was cut off at the length limit, so nothing in it was used. Send a shorter one."
_EMPTY = "Your reply was empty. Call a tool, or answer."
_NO_CALL = "That reply had no tool call, so it was not used. If the request needs a tool, call it now."
#: Enough to announce a call. Some servers require one only by not letting the reply end, so it runs to its limit.
_LONGEST_PREAMBLE = 200


class _NoCall(Exception):
    """A reply that had to be a call goes on as text."""


@dataclass(frozen=True)
class Setup:
    """What stays the same from one question to the next."""

    model: Model
    settings: AgentSettings
    tariff: Tariff
    dispatcher: Dispatcher
    approve: Approver | None
    listener: Listener
    hide_key: Callable[[str], str]


class Loop:
    """Answers the last question of a transcript."""

    def __init__(self, setup: Setup, transcript: Transcript, sources: Sources) -> None:
        self._setup, self._transcript, self._turn = setup, transcript, transcript.turns[-1]
        settings = setup.settings
        self._deadline = Deadline(settings.timeout_s)
        self._budget = Budget(settings.max_tokens, settings.max_cost_usd, setup.tariff)
        self._breaker = Breaker(setup.dispatcher)
        self._context_tokens = settings.context_tokens or setup.tariff.context_tokens
        self._profile = profile_for(settings.small_model, self._context_tokens)
        self._coach = Coach(setup.dispatcher, transcript, self._profile, sources)

    def run(self) -> None:
        """Leaves the answer in the transcript, or raises `Stop` or `KeyboardInterrupt`."""
        setup = self._setup
        with closing(CallRunner(setup.dispatcher, self._deadline, setup.approve, setup.listener)) as runner:
            for _ in range(setup.settings.max_steps):
                self._turn.steps.append(step := Step())
                try:
                    if self._take_step(step, runner):
                        return
                finally:
                    step.duration_s = time.time() - step.started_at
                    self._transcript.save()
                self._breaker.check(step)
        raise Stop("max_steps", f"{len(self._turn.steps)} steps gave no answer. Raise --max-steps to go on.")

    def _take_step(self, step: Step, runner: CallRunner) -> bool:
        """Returns whether the model has answered."""
        if shrunk := context.compact(self._transcript.turns):
            self._guard(step, f"{counted(shrunk, 'old result')} shrank to a sentence.")
        try:
            reply = self._request(step)
        except _NoCall:
            self._guard(step, "The model wrote text where a call was required, so its reply was dropped.")
            step.feedback = _NO_CALL
            return False
        for call in reply.calls:
            self._coach.drop_blanks(call)
        objection = None if reply.cut_off else self._coach.objection(reply)
        if objection and reply.calls:
            reply = Reply(reasoning=reply.reasoning)  # a call that is not run must not stay without a result
        step.reasoning, step.text, step.calls = reply.reasoning, reply.text, reply.calls
        step.native = reply.native
        if reply.cut_off:
            self._guard(step, "The reply was cut off at its length limit.")
            for call in step.calls:
                self._on_result(call, Envelope.failure(InputError(_CUT_OFF, code="cut_off")))
            step.feedback = "" if step.calls else _CUT_OFF
        elif objection:
            self._guard(step, objection.reason)
            step.feedback = objection.feedback
        elif step.calls:
            self._transcript.save()  # so that even a killed run shows what it set going
            runner.run(step.calls, self._on_result)
        elif not step.text.strip():
            self._guard(step, "The reply was empty.")
            step.text, step.feedback = "", _EMPTY
        else:
            self._turn.answer, self._turn.stop_reason = step.text.strip(), "answered"
        return self._turn.stop_reason is not None

    def _request(self, step: Step) -> Reply:
        failures, longest = 0, self._setup.settings.max_reply_tokens
        while True:
            self._deadline.check()
            prompt = self._coach.prompt()
            room = (
                self._context_tokens - self._budget.input_tokens(prompt)
                if self._context_tokens
                else sys.maxsize
            )
            if room < _REPLY_ROOM_TOKENS and self._squeeze(step):
                continue
            cap = self._budget.reply_cap(prompt, min(longest, max(room, _REPLY_ROOM_TOKENS)))
            try:
                return self._attempt(step, prompt, cap)
            except TimeoutError:
                continue
            except ModelFailure as failure:
                if failure.kind == "overflow":
                    # Some servers count the room kept for the reply too.
                    if not self._squeeze(step) and longest <= _REPLY_ROOM_TOKENS:
                        hint = "Give the model a larger context."
                        raise Stop("model_error", f"The request does not fit. {failure} {hint}") from None
                    longest = min(longest, max(longest // 4, _REPLY_ROOM_TOKENS))
                else:
                    failures += 1
                    self._pause(step, failure, failures)

    def _attempt(self, step: Step, prompt: Prompt, cap: int) -> Reply:
        streamed: list[Event] = []

        def listen(event: Event) -> None:
            streamed.append(event)
            self._setup.listener(event)
            if prompt.must_call and _text_length(streamed) > _LONGEST_PREAMBLE:
                raise _NoCall

        try:
            reply = self._setup.model._reply(prompt, cap, self._deadline.left_s, listen)
        except (ModelFailure, TimeoutError, KeyboardInterrupt, _NoCall) as error:
            # A request that was begun and abandoned is billed too.
            if streamed or not isinstance(error, ModelFailure):
                step.reasoning = "".join(event.text for event in streamed)
                step.usage += self._budget.settle(prompt, Reply(step.reasoning))
            raise
        step.usage += self._budget.settle(prompt, reply)
        return reply

    def _pause(self, step: Step, failure: ModelFailure, failures: int) -> None:
        pause_s = failure.retry_after_s or _FIRST_PAUSE_S * 2 ** (failures - 1)
        if failure.kind == "lasting" or failures == _ATTEMPTS or pause_s >= self._deadline.left_s:
            raise Stop("model_error", f"{self._setup.model.name} failed. {failure}")
        self._guard(step, f"{failure} Trying again in {format_duration(pause_s)}.")
        time.sleep(pause_s)

    def _squeeze(self, step: Step) -> bool:
        if done := context.squeeze(self._transcript.turns):
            self._guard(step, f"The conversation did not fit the model's context, so {done}.")
        return bool(done)

    def _on_result(self, call: Call, envelope: Envelope) -> None:
        call.status = envelope.status
        call.repeat = self._breaker.observe(call, envelope)
        call.simulated = "simulated" in envelope.reply.labels
        if (image := envelope.reply.image) is not None:
            kept = f"The user can open the picture at {self._transcript.keep_picture(call, image)}."
            envelope = replace(
                envelope, reply=replace(envelope.reply, lines=[*envelope.reply.lines, Line(kept)])
            )
        hide_key = self._setup.hide_key
        call.result = hide_key(context.whole(envelope, with_data=self._profile.sees_data))
        call.brief = hide_key(context.brief(envelope))
        self._setup.listener(Event("result", call.brief))

    def _guard(self, step: Step, text: str) -> None:
        step.guards.append(text)
        self._setup.listener(Event("guard", text))


def _text_length(events: list[Event]) -> int:
    return sum(len(event.text) for event in events if event.kind == "text")
