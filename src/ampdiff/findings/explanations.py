"""Remembers what was worked out about a stream, and lets a caller in a hurry go on without it."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from ampdiff.analysis.explain import Explanation, explain
from ampdiff.core.errors import UnavailableError
from ampdiff.core.meter import Quantity
from ampdiff.core.trace import Trace
from ampdiff.project.project import Project
from ampdiff.store.stream import Stream

Found = TypeVar("Found")

_PATIENCE_S = 2.0
_GRACE_S = 0.8
_LONG_S = 3600
_REMEMBERED = 128
_REMEMBERED_S = 14 * 86400


@dataclass(frozen=True)
class _Attempt:
    end_s: float
    duration_s: float
    future: Future[Any]
    #: The outcome from when a growing stream was shorter.
    earlier: Any = None


class ExplainedTrace(Trace):
    """A trace that was explained on another machine, where its samples stay."""

    explanations: dict[Quantity, Explanation]


_lock = threading.Lock()
_turns = threading.Semaphore(2)
_attempts: OrderedDict[Hashable, _Attempt] = OrderedDict()


def deadline_for(project: Project) -> float | None:
    """When a tool must answer with what is ready, on the monotonic clock. A person or a script waits."""
    return time.monotonic() + _PATIENCE_S if project.for_model else None


def still_analysing() -> UnavailableError:
    hint = "It goes on meanwhile: ask again in a few seconds."
    return UnavailableError("A long session is still being analysed.", hint=hint, code="pending")


def explained(trace: Trace, quantity: Quantity | None = None) -> Explanation:
    """`explain`, remembered for a stored stream."""
    return cast(Explanation, explained_by(None, trace, quantity))


def explained_by(
    deadline: float | None, trace: Trace, quantity: Quantity | None = None
) -> Explanation | None:
    chosen = quantity or trace.quantity
    if isinstance(trace, ExplainedTrace):
        return trace.explanations[chosen]
    return ready_by(deadline, trace, chosen, lambda: explain(trace, chosen))


def ready_by(deadline: float | None, trace: Trace, job: str, work: Callable[[], Found]) -> Found | None:
    """The outcome of `work`. Past the deadline it goes on in a thread, and an earlier outcome or None is given."""
    if not isinstance(trace, Stream):
        return work()
    growing = trace.state == "recording" and trace.end_s >= trace.written_s
    key = (trace.folder, job, trace.start_s, None if growing else trace.end_s, trace.state)
    with _lock:
        last = _attempts.pop(key, None)
        done = last is not None and last.future.done()
        if last is None or (done and last.future.exception()):
            attempt = _Attempt(trace.end_s, trace.duration_s, _start(work, trace))
        elif last.end_s != trace.end_s and (done or deadline is None):
            attempt = _Attempt(
                trace.end_s, trace.duration_s, _start(work, trace), last.future.result() if done else None
            )
        else:
            attempt = last
        _attempts[key] = attempt
        _forget_oldest()
    # A short capture is worth a moment more, even after a slow start.
    wait(
        [attempt.future],
        None
        if deadline is None
        else max(deadline + _GRACE_S * (trace.duration_s < 120) - time.monotonic(), 0),
    )
    return cast("Found | None", attempt.future.result() if attempt.future.done() else attempt.earlier)


def _forget_oldest() -> None:
    """An explanation's size grows with the time that it covers."""
    while len(_attempts) > _REMEMBERED or (
        len(_attempts) > 16 and sum(attempt.duration_s for attempt in _attempts.values()) > _REMEMBERED_S
    ):
        _attempts.popitem(last=False)


def _start(work: Callable[[], Found], trace: Trace) -> Future[Found]:
    future: Future[Found] = Future()

    def run() -> None:
        # Long sessions take turns, which bounds memory. A short one does not wait behind them.
        with _turns if trace.duration_s > _LONG_S else nullcontext():
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

    # A daemon, unlike a pool's thread, does not hold up a server whose host has left.
    threading.Thread(target=run, name="analysis", daemon=True).start()
    return future
