"""Slow work that may outlast the call which asked for it, so that a later call finds it done."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from contextlib import nullcontext
from typing import Any, Generic, TypeVar

from ampdiff.core.background import in_background

T = TypeVar("T")

#: A small job is worth a moment past the deadline, even after a slow start.
_GRACE_S = 0.6
#: Jobs over more samples than this take turns, which bounds memory. A small one does not wait behind them.
_LARGE_SPAN_S = 3600
_LARGE_AT_ONCE = 2
_MOST_TASKS = 128
#: An outcome's size grows with the time that it covers, so past a few of them that time is limited too.
_FEW_TASKS = 16
_MOST_SPAN_S = 14 * 86400

_lock = threading.Lock()
_turns = threading.Semaphore(_LARGE_AT_ONCE)
_tasks: OrderedDict[Hashable, "Task[Any]"] = OrderedDict()


class Task(Generic[T]):
    """One piece of work. It is given a function to which it may report the share done."""

    def __init__(
        self,
        work: Callable[[Callable[[float], None]], T],
        *,
        name: str = "",
        span_s: float = 0.0,
        small: bool = False,
    ) -> None:
        """`span_s` is the time that its samples cover. Work on a session that has grown since is done again."""
        self.name = name
        self.span_s = span_s
        self.progress = 0.0
        self._work = work
        self._grace_s = _GRACE_S if small else 0.0
        self._future: Future[T] = Future()
        #: The outcome from when the session was shorter.
        self._earlier: T | None = None

    def _start(self) -> None:
        self._future = in_background(self._run)

    def _run(self) -> T:
        work = self._work
        del self._work  # it holds the session's open streams
        with _turns if self.span_s > _LARGE_SPAN_S else nullcontext():
            return work(self._report)

    def _report(self, share: float) -> None:
        self.progress = share

    @property
    def is_done(self) -> bool:
        return self._future.done()

    @property
    def _has_failed(self) -> bool:
        return self.is_done and self._future.exception() is not None

    def outcome(self, deadline: float | None) -> T | None:
        """Wait for the result, or raise its error. Past the deadline give an earlier result, or None."""
        wait(
            [self._future], None if deadline is None else max(deadline + self._grace_s - time.monotonic(), 0)
        )
        return self._future.result() if self.is_done else self._earlier


def start_once(key: Hashable, task: Task[T], *, must_be_current: bool = False, retry: bool = True) -> Task[T]:
    """Start `task`, unless one with this key serves. Returns whichever does.

    One that is still at work on a shorter span serves too, unless the outcome `must_be_current`.
    """
    with _lock:
        last: Task[T] | None = _tasks.pop(key, None)
        if last is None or (retry and last._has_failed):
            task._start()
        elif last.span_s != task.span_s and (last.is_done or must_be_current):
            task._earlier = last.outcome(time.monotonic()) if last.is_done else None
            task._start()
        else:
            task = last
        _tasks[key] = task
        _forget_oldest()
    return task


def named_task(name: str) -> Task[Any] | None:
    with _lock:
        return next((task for task in _tasks.values() if task.name == name), None)


def forget(task: Task[Any]) -> None:
    with _lock:
        for key in [key for key, known in _tasks.items() if known is task]:
            del _tasks[key]


def _forget_oldest() -> None:
    for key in [key for key, task in _tasks.items() if task.is_done]:
        span_s = sum(task.span_s for task in _tasks.values())
        if len(_tasks) <= _FEW_TASKS or (len(_tasks) <= _MOST_TASKS and span_s <= _MOST_SPAN_S):
            return
        del _tasks[key]
