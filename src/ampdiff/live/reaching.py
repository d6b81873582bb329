"""Waits for the meters' recorders to have something to say."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from ampdiff.core.errors import AmpdiffError
from ampdiff.core.notes import Note, note
from ampdiff.recorder.client import MeterLink, start_recorders
from ampdiff.recorder.control import Status
from ampdiff.recorder.live import SMOOTHED_TICKS

#: From this rate on, a meter streams and can show a wake.
STREAM_HZ = 20
#: Below this rate, waiting for five readings would take longer than a call may.
_SMOOTHABLE_HZ = 3
#: A new recorder watches a stream this long, so that it can tell whether the load is bursty.
_WARM_S = 1.3


def has_reading(status: Status, at: float | None = None) -> bool:
    """Say whether it has one that is current now, or was still so `at` a time on the monotonic clock."""
    return status.reading is not None and (time.monotonic() if at is None else at) < status.fresh_until


def reach_smoothed(
    links: list[MeterLink], patience_s: float
) -> tuple[dict[str, Status], dict[str, AmpdiffError]]:
    """A reading counts if it was current when asked for, however late a busy computer passes it on."""
    now = time.monotonic()
    return reach(links, partial(_is_smoothed, at=now), partial(has_reading, at=now), patience_s)


def _is_smoothed(status: Status, at: float) -> bool:
    reading = status.reading
    if reading is None or not has_reading(status, at):
        return False
    rate_hz = status.info["rate_hz"] or 0
    if reading.stale or reading.missing or rate_hz < _SMOOTHABLE_HZ:
        return True
    is_watched = rate_hz < STREAM_HZ or time.monotonic() - status.started > _WARM_S
    return is_watched and reading.ticks >= SMOOTHED_TICKS


def reach(
    links: list[MeterLink],
    ready: Callable[[Status], bool],
    enough: Callable[[Status], bool],
    patience_s: float,
) -> tuple[dict[str, Status], dict[str, AmpdiffError]]:
    """Wait for all meters at once. Raises only if none of them answers."""
    deadline = time.monotonic() + patience_s
    start_recorders(links)
    statuses, errors = {}, {}
    with ThreadPoolExecutor(len(links)) as pool:
        waits = {
            link.name: pool.submit(link.wait, deadline, ready, enough=enough, among=len(links))
            for link in links
        }
    for name, wait in waits.items():
        try:
            statuses[name] = wait.result()
        except AmpdiffError as error:
            errors[name] = error
    if not statuses:
        first, *others = errors.values()
        message = " ".join(error.message for error in [first, *others[:3]])
        raise type(first)(message, hint=first.hint, model_hint=first.model_hint, code=first.code)
    return statuses, errors


def outdated(links: list[MeterLink], statuses: dict[str, Status]) -> list[Note]:
    """Warn of each meter whose figures do not follow the configuration as it is now."""
    return [
        note("keeps_old_settings").about(link.name)
        for link in links
        if link.name in statuses and link.is_outdated(statuses[link.name])
    ]
