"""Waits for meters, sessions and jobs, so that a model need not poll."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from ampdiff.agent.model import Listener
from ampdiff.agent.transcript import Call, Event
from ampdiff.answers.analysis import Analysis
from ampdiff.answers.jobs import JobStatus
from ampdiff.core.errors import AmpdiffError
from ampdiff.lab.jobs import all_jobs
from ampdiff.lab.status import get_job
from ampdiff.operations.dispatcher import Approver, Dispatcher
from ampdiff.operations.envelope import Envelope, enveloped
from ampdiff.operations.sessions import start
from ampdiff.project.context import Context
from ampdiff.project.project import Project
from ampdiff.project.sessions import recording_sessions
from ampdiff.text.notes import say

#: Work that ends as soon as this is waited for unasked, which saves the step that would ask.
_SOON_S = 60.0
_LOOK_EVERY_S = 0.2
_REPORT_EVERY_S = 15


class Waiter:
    def __init__(self, dispatcher: Dispatcher, left_s: Callable[[], float], listener: Listener) -> None:
        self._dispatcher, self._left_s, self._listener = dispatcher, left_s, listener
        self._project = dispatcher.project
        self._over = threading.Event()
        #: The job or session that the previous call looked at and found running.
        self._polled: str | None = None

    def give_up(self) -> None:
        self._over.set()

    def call(self, call: Call, approve: Approver | None) -> Envelope:
        """The call's answer or, where it is right to wait, the answer once the work has ended."""
        envelope = self._when_ready(call, approve)
        answer = envelope.answer
        polled = self._polled
        self._polled = None
        if isinstance(answer, Analysis) and answer.session and answer.state == "recording":
            if self._dispatcher.only_reads(call.tool) and self._wait(answer.session, _SOON_S):
                return self._dispatcher.call(call.tool, call.arguments)
        elif isinstance(answer, JobStatus) and answer.state == "running" and isinstance(call.arguments, dict):
            if not self._dispatcher.polls(call.tool):
                return self._wait(answer.job, _SOON_S) or envelope
            self._polled = answer.job
            # A model that only forgot `wait`, and polls, is made to wait too.
            if call.arguments.get("wait", answer.job == polled):
                return self._wait(answer.job, math.inf) or envelope
        return envelope

    def _when_ready(self, call: Call, approve: Approver | None) -> Envelope:
        """Ask again, as the tool advises, while a meter is starting or a long session is being analysed."""
        until = time.monotonic() + _SOON_S
        while True:
            envelope = self._dispatcher.call(call.tool, call.arguments, approve=approve)
            is_early = self._came_early(call, envelope)
            if not is_early or time.monotonic() > until or self._over.wait(_LOOK_EVERY_S):
                return envelope

    def _came_early(self, call: Call, envelope: Envelope) -> bool:
        """Say whether it did nothing yet, so that asking again repeats nothing."""
        code = (envelope.error or {}).get("code")
        if self._dispatcher.only_reads(call.tool):
            return code in ("pending", "meter_starting") or envelope.data.get("pending") is True
        return call.tool == start.name and code == "meter_starting"

    def _wait(self, job: str, longest_s: float) -> Envelope | None:
        """Give its status in the end. None if it still runs, or is a session that will not end in time."""
        caller = self._dispatcher.caller
        started = time.monotonic()
        reports = 0
        while True:
            envelope = enveloped(lambda: get_job(Context(self._project, caller), job), caller)
            if not isinstance(status := envelope.answer, JobStatus):
                return None
            if status.state != "running":
                return envelope
            waited_s = time.monotonic() - started
            if self._remaining_s(job) > min(longest_s - waited_s, max(self._left_s(), 0)):
                return None
            if waited_s >= reports * _REPORT_EVERY_S:
                self._listener(Event("waiting", say(status.remarks[0])))
                reports += 1
            if self._over.wait(_LOOK_EVERY_S):
                return None

    def _remaining_s(self, job: str) -> float:
        """At least how long it goes on. Only a session knows."""
        with suppress(AmpdiffError):
            if session := self._project.store.get(job):
                return max((session.manifest.planned_s or math.inf) - session.duration_s, 0.0)
        return 0.0


def still_running(project: Project) -> dict[str, str]:
    """Maps each id to `session` or `job`."""
    sessions = {session.id: "session" for session in recording_sessions(project)}
    return sessions | {job.id: "job" for job in all_jobs(project) if job.state == "running"}
