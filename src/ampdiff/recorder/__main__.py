"""`python -m ampdiff.recorder CONFIG METER=DEVICE...`: what a client starts in the background."""

import logging
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path

from ampdiff.system.processes import leave_parent
from ampdiff.system.resources import allow_open_files


def _record(config_path: Path, name: str, device: str, shutdown: threading.Event, tick_s: float) -> None:
    from filelock import Timeout

    from ampdiff.drivers.meters import load_meter
    from ampdiff.recorder.admission import admit
    from ampdiff.recorder.control import Control
    from ampdiff.recorder.recorder import Recorder

    control = Control(device)
    # A client that checks for an owner holds the lock for an instant; a rival recorder keeps it.
    with suppress(Timeout), control.lock().acquire(timeout=max(0.3, 10 * tick_s), poll_interval=0.01):
        control.starting.unlink(missing_ok=True)
        control.reset()
        meter = load_meter(config_path, name)
        # The file may have changed since the client looked at it.
        admit(meter)
        control.reserve_room()
        with control.kept_open():
            Recorder(meter, control, shutdown, tick_s=tick_s).run()


def main() -> None:
    leave_parent()
    logging.basicConfig(format="%(asctime)s %(threadName)s %(message)s")
    config_path, *meters = sys.argv[1:]
    shutdown = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: shutdown.set())
    # Threads that import the same modules at once can see them half made.
    import ampdiff.recorder.recorder  # noqa: F401

    # Each meter keeps about a dozen.
    allow_open_files(64 + 24 * len(meters))
    tick_s = 0.025 if len(meters) == 1 else 0.2
    threads = [
        threading.Thread(
            target=_record, args=(Path(config_path), *pair.split("="), shutdown, tick_s), name=pair
        )
        for pair in meters
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


if __name__ == "__main__":
    main()
