"""A deadline for a whole exchange, where a library only has one for each read."""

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


def within(timeout_s: float, work: Callable[[], T]) -> T:
    """Raises `TimeoutError` on time, however slowly a reply drips or a name resolves.

    The work is then still running: the caller ends it by closing its connection.
    """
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
    return outcome.result(max(timeout_s, 0))
