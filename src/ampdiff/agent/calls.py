"""Runs the calls of a step: asks for approval, keeps to the deadline, and waits for slow work."""

import itertools
import queue
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from ampdiff.agent.model import Listener
from ampdiff.agent.transcript import Call, Event, Stop
from ampdiff.agent.waiting import Waiter
from ampdiff.core.background import in_background
from ampdiff.core.units import format_duration
from ampdiff.operations.dispatcher import Approver, Dispatcher
from ampdiff.operations.envelope import Envelope

_CONCURRENT_CALLS = 8


class Deadline:
    def __init__(self, limit_s: float) -> None:
        self._limit_s = limit_s
        self._at = time.monotonic() + limit_s

    @property
    def left_s(self) -> float:
        return self._at - time.monotonic()

    def check(self) -> None:
        if self.left_s <= 0:
            limit = format_duration(self._limit_s)
            raise Stop("timeout", f"The time limit of {limit} was reached. Raise --timeout to go on.")

    @contextmanager
    def paused(self) -> Iterator[None]:
        started = time.monotonic()
        yield
        self._at += time.monotonic() - started


class CallRunner:
    def __init__(
        self, dispatcher: Dispatcher, deadline: Deadline, approve: Approver | None, listener: Listener
    ) -> None:
        self._dispatcher, self._deadline = dispatcher, deadline
        self._approve, self._listener = approve, listener
        self._news: queue.SimpleQueue[Event | tuple[Call, Envelope]] = queue.SimpleQueue()
        self._waiter = Waiter(dispatcher, lambda: deadline.left_s, self._news.put)
        self._refused: set[str] = set()

    def run(self, calls: list[Call], on_result: Callable[[Call, Envelope], None]) -> None:
        """Neighbouring calls that only read run at once. The others run alone, in order."""
        for together, group in itertools.groupby(calls, lambda call: self._dispatcher.only_reads(call.tool)):
            while batch := list(itertools.islice(group, _CONCURRENT_CALLS if together else 1)):
                self._run_batch(batch, on_result)

    def close(self) -> None:
        self._waiter.give_up()

    def _run_batch(self, batch: list[Call], on_result: Callable[[Call, Envelope], None]) -> None:
        for call in batch:
            self._deadline.check()
            self._listener(Event("call", str(call)))
            # A tool which hangs then outlasts neither the time limit nor the process.
            in_background(partial(self._call, call, self._decide(call)))
        outstanding = len(batch)
        while outstanding:
            self._deadline.check()
            with suppress(queue.Empty):
                news = self._news.get(timeout=0.1)
                if isinstance(news, Event):
                    self._listener(news)
                else:
                    on_result(*news)
                    outstanding -= 1

    def _decide(self, call: Call) -> Approver | None:
        """Asks on this thread, which owns the terminal. The answer holds only for what was asked."""
        if self._approve is None or not (
            asked := self._dispatcher.pending_approval(call.tool, call.arguments)
        ):
            return None
        with self._deadline.paused():
            agreed = asked.question not in self._refused and self._approve(call.tool, asked)
        if not agreed:
            self._refused.add(asked.question)
        return lambda name, approval: agreed and approval == asked

    def _call(self, call: Call, approve: Approver | None) -> None:
        started = time.monotonic()
        envelope = self._waiter.call(call, approve)
        call.duration_s = time.monotonic() - started
        self._news.put((call, envelope))
