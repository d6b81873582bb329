"""Which saved sessions a request names, and whether its calls read those or something else."""

import re
from collections.abc import Iterator
from contextlib import suppress

from ampdiff.agent.transcript import Call
from ampdiff.core.errors import AmpdiffError
from ampdiff.core.notes import Note, note
from ampdiff.operations.catalog import meter_tools
from ampdiff.operations.dispatcher import Dispatcher
from ampdiff.operations.meters import read_now, read_stats
from ampdiff.project.context import Context
from ampdiff.project.names import RESERVED_NAMES
from ampdiff.project.sessions import find_session

_SESSION_PARAMETERS = ("session", "sessions", "baseline", "candidate")
_RECORDING_TOOLS = ("start_power_logging", "measure_power_change", "run_power_experiment")


def _mentions(text: str, name: str) -> bool:
    """Only ASCII continues a name, since some languages put no space around one."""
    alone = rf"(?<![\w./-]){re.escape(name)}(?![\w/-]|\.\w)"
    return name.lower() in text.lower() and bool(re.search(alone, text, re.ASCII | re.IGNORECASE))


class Sources:
    """Made before a question's first call, so a session that the run records is not among those named."""

    def __init__(self, dispatcher: Dispatcher, question: str) -> None:
        self._context = Context(dispatcher.project, dispatcher.caller)
        project = dispatcher.project
        meters: list[str] = []
        #: The meters that each tool reads, unless its call names one.
        self.live_tools: dict[str, list[str]] = {}
        #: The id of each session, by what the request calls it.
        self.named: dict[str, str] = {}
        with suppress(AmpdiffError, OSError):  # the tools will say what is wrong
            meters += project.config.meters
            self.live_tools = {read_now.name: meters, read_stats.name: meters}
            for tool, meter in zip(meter_tools(project), meters, strict=False):
                self.live_tools[tool.name] = [meter]
            for session in project.store.sessions():
                for name in (session.label, session.id):
                    if _mentions(question, name):
                        self.named.setdefault(name, session.id)
        #: Whether the model was kept from the live meters.
        self.has_steered = False
        self._names_meter = any(_mentions(question, meter) for meter in meters)
        descriptions = (each.operation.description for each in dispatcher.listed.values())
        vocabulary = " ".join([*meters, *descriptions])
        # A name such as "sleep" or "30" turns up in any question about power, so it steers nothing.
        self._meant = [name for name in self.named if not (name.isdigit() or _mentions(vocabulary, name))]

    def owed(self, calls: list[Call]) -> list[str]:
        """List the sessions that the request seems to mean, for as long as none of them is read."""
        is_begun = any(self._was_read(name, calls) for name in self._meant)
        return [] if is_begun else self._meant

    def bars_live(self, calls: list[Call]) -> bool:
        return bool(self.live_tools and self.owed(calls)) and not self._names_meter

    def meters_read(self, calls: list[Call]) -> list[str]:
        read: list[str] = []
        for call in calls:
            if call.status == "ok" and call.tool in self.live_tools:
                read += _values(call, "meter") or self.live_tools[call.tool]
        return list(dict.fromkeys(read))

    def caveats(self, calls: list[Call]) -> Iterator[Note]:
        """Say what was read, wherever that may not be what the request meant."""
        meters, sessions = self.meters_read(calls), _sessions_given(calls)
        records = any(call.status == "ok" and call.tool in _RECORDING_TOOLS for call in calls)
        read = [note("read_live", meters=tuple(meters))] if meters else []
        read += [note("read_saved", sessions=tuple(sessions))] if sessions else []
        read += [note("read_anew")] if records else []
        unread = [name for name in self.named if not self._was_read(name, calls)]
        if unread and read:
            yield note("sessions_unread", sessions=tuple(unread), read=tuple(read))
        # Any word may be an ordinary one, in a request about the present.
        words = [name for name in self._meant if name.isalpha() and name not in unread]
        if words and self.has_steered and not (meters or records):
            yield note("taken_for_sessions", words=tuple(words))

    def _was_read(self, name: str, calls: list[Call]) -> bool:
        session_id = self.named[name]
        # A list of sessions has each one's id and average.
        if any(call.status == "ok" and session_id in call.result for call in calls):
            return True
        return any(self._refers_to(reference, name) for reference in _sessions_given(calls))

    def _refers_to(self, reference: str, name: str) -> bool:
        whole = reference.rpartition("@")[0] or reference
        if whole in RESERVED_NAMES:
            with suppress(AmpdiffError, OSError):
                whole = find_session(self._context, whole).id
        return reference == name or whole in (name, self.named[name])


def _sessions_given(calls: list[Call]) -> list[str]:
    given = (value for call in calls if call.status == "ok" for value in _values(call, *_SESSION_PARAMETERS))
    return list(dict.fromkeys(given))


def _values(call: Call, *parameters: str) -> list[str]:
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    values: list[object] = []
    for parameter in parameters:
        value = arguments.get(parameter)
        values += value if isinstance(value, list) else [value]
    return [value for value in values if isinstance(value, str)]
