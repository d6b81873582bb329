"""The one way to run slow work beside the caller, who may stop waiting for it."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

#: The inboxes of threads with nothing to do. Starting a thread costs nearly as much as a request.
_idle: queue.SimpleQueue[queue.SimpleQueue[Callable[[], None]]] = queue.SimpleQueue()


def _serve(inbox: queue.SimpleQueue[Callable[[], None]]) -> None:
    while True:
        inbox.get()()
        _idle.put(inbox)


def in_background(work: Callable[[], T]) -> Future[T]:
    """Start `work` on a daemon thread. Unlike a pool's thread, that does not hold up a process that is ending."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    try:
        inbox = _idle.get_nowait()
    except queue.Empty:
        inbox = queue.SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), daemon=True).start()
    inbox.put(run)
    return outcome


def within(timeout_s: float, work: Callable[[], T]) -> T:
    """Raise `TimeoutError` on time, however slowly a reply drips or a name resolves.

    The work is then still running: the caller ends it by closing its connection.
    """
    return in_background(work).result(max(timeout_s, 0))
