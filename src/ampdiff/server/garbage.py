"""A server runs for weeks, so it must not put off collecting garbage as a short command does."""

import gc

#: Python's own default before 3.13. Each HTTP request leaves cycles, which only a collection frees.
_YOUNG_OBJECTS = 700


def collect_promptly() -> None:
    """Call this once start-up is over. What that made is never searched again, which keeps collections short."""
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS)
