"""Lets one step of the reading work on the next piece while the step after it has this one."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")


@contextmanager
def ahead(items: Iterable[Item]) -> Iterator[Iterator[Item]]:
    """Give the same items, each made on another thread. That thread ends with the `with`."""
    source = iter(items)
    with ThreadPoolExecutor(1, "ahead") as worker:

        def made() -> Iterator[Item]:
            coming = worker.submit(next, source, None)
            while (item := coming.result()) is not None:
                coming = worker.submit(next, source, None)
                yield item

        yield made()
