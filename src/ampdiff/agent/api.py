"""The agent, for Python."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace

from ampdiff.agent import settings as choices
from ampdiff.agent.bare_calls import BareCallAdapter
from ampdiff.agent.loop import Loop, Setup
from ampdiff.agent.model import Model
from ampdiff.agent.outcome import AgentRun, caveats, partial_answer
from ampdiff.agent.overview import overview
from ampdiff.agent.prices import FREE, tariff
from ampdiff.agent.scripted import ScriptedModel
from ampdiff.agent.sources import Sources
from ampdiff.agent.transcript import Event, Stop, Transcript, Turn, find_transcript, new_transcript
from ampdiff.agent.waiting import still_running
from ampdiff.core.errors import InputError, extra_hint
from ampdiff.core.notes import note
from ampdiff.operations.catalog import built_in_tools, file_tools, meter_tools
from ampdiff.operations.declare import Approval, Operation
from ampdiff.operations.dispatcher import Dispatcher
from ampdiff.project.context import model_caller
from ampdiff.project.project import Project
from ampdiff.project.trust import agent_grant
from ampdiff.text.notes import say

_LONGEST_QUESTION = 200_000


class Agent:
    """A model that answers questions with the tools of one `ampdiff.toml`, within limits."""

    def __init__(
        self,
        model: str | ScriptedModel | None = None,
        *,
        config: str | os.PathLike[str] | None = None,
        base_url: str | None = None,
        tools: Iterable[Operation] = (),
        approve: Callable[[str, Approval], bool] | None = None,
        on_event: Callable[[Event], None] | None = None,
        max_steps: int | None = None,
        max_tokens: int | None = None,
        max_cost_usd: float | None = None,
        timeout_s: float | None = None,
    ) -> None:
        """`model` is `PROVIDER:NAME`. What is left out comes from `[agent]` in the configuration.

        `tools` are functions under `@ampdiff.tool`, offered beside ampdiff's own. `approve` is given a tool's
        name and what a person would be asked; without it, only what `ampdiff allow` permits may change things.
        """
        self._project = Project(config)
        scripted = model if isinstance(model, ScriptedModel) else None
        settings = choices.overridden(
            self._project.config.settings.agent,
            model=None if scripted else model,
            base_url=base_url,
            max_steps=max_steps,
            max_tokens=max_tokens,
            max_cost_usd=max_cost_usd,
            timeout_s=timeout_s,
        )
        dispatcher = Dispatcher(
            self._project, model_caller("agent"), extra=self._with_file_tools(list(tools))
        )
        listener = on_event or (lambda event: None)
        if scripted:
            prices = tariff(None, settings.price_per_million or FREE)
            self._setup = Setup(
                BareCallAdapter(scripted), settings, prices, dispatcher, approve, listener, str
            )
        else:
            if (settings.base_url and base_url is None) or settings.api_key_env:
                self._project.require_table(agent_grant)
            endpoint = choices.endpoint(settings)
            remote = _remote_model(endpoint)
            prices = tariff(endpoint, settings.price_per_million)
            self._setup = Setup(
                BareCallAdapter(remote), settings, prices, dispatcher, approve, listener, endpoint.hide_key
            )

    def _with_file_tools(self, own: list[Operation]) -> list[Operation]:
        taken = {tool.name for tool in [*built_in_tools(), *meter_tools(self._project), *file_tools()]}
        for tool in own:
            if not isinstance(tool, Operation):
                raise InputError(f"{tool!r} is not a tool.", hint="Put @ampdiff.tool(effect=...) above it.")
            if tool.name in taken:
                raise InputError(f"There is a tool {tool.name!r} already.", hint="Rename the function.")
            taken.add(tool.name)
        return [*file_tools(), *own]

    def ask(self, question: str, *, resume: str | os.PathLike[str] | None = None) -> AgentRun:
        """Run until the model answers, or a guard or Ctrl-C ends the run. The limits hold for each question.

        `resume` continues a conversation: an earlier run's `transcript`, its id, or `last`.
        """
        if not 0 < len(question.strip()) <= _LONGEST_QUESTION:
            raise InputError(
                f"A question has 1 to {_LONGEST_QUESTION:,} characters.",
                hint='Ask something like "What is the sleep current?".',
                code="bad_arguments",
            )
        transcript = new_transcript(self._project) if resume is None else self._resumed(os.fspath(resume))
        sources = Sources(self._setup.dispatcher, question)
        question, preface = (
            self._setup.hide_key(text.encode(errors="replace").decode())
            for text in (question, overview(self._project, question, list(sources.named)))
        )
        turn = Turn(question, self._setup.model.name, preface)
        transcript.turns.append(turn)
        loop = Loop(self._setup, transcript, sources)
        transcript.save()
        try:
            loop.run()
        except Stop as stop:
            return self._conclude(transcript, sources, stop)
        except KeyboardInterrupt:
            return self._conclude(transcript, sources, Stop("interrupted", "It was interrupted."))
        return self._conclude(transcript, sources, None)

    def _resumed(self, reference: str) -> Transcript:
        """A file from elsewhere is left as it is, and continued as a copy."""
        found, fresh = find_transcript(self._project, reference), new_transcript(self._project)
        return found if found.path.parent == fresh.path.parent else replace(found, path=fresh.path)

    def _conclude(self, transcript: Transcript, sources: Sources, stop: Stop | None) -> AgentRun:
        turn = transcript.turns[-1]
        running = still_running(self._project)
        if stop:
            turn.answer, turn.stop_reason = partial_answer(turn, stop, running), stop.reason
        turn.warnings = [say(caveat) for caveat in caveats(transcript, sources)]
        transcript.save()
        unsaved = [say(note("transcript_unsaved", why=transcript.unsaved))] if transcript.unsaved else []
        return AgentRun(
            answer=turn.answer,
            stop_reason=stop.reason if stop else "answered",
            steps=sum(bool(step.text or step.calls or step.feedback) for step in turn.steps),
            usage=turn.usage,
            transcript=transcript.path,
            running=list(running),
            warnings=turn.warnings + unsaved,
        )


def _remote_model(endpoint: choices.Endpoint) -> Model:
    try:
        from ampdiff.agent.providers import RemoteModel
    except ImportError as error:
        raise InputError(
            f"The agent needs the package {error.name}.",
            hint=extra_hint("agent"),
            code="missing_extra",
        ) from None
    return RemoteModel(endpoint)
