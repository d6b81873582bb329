"""`python meter.py LINK`: a serial meter on a pty, which Wine takes for a COM port."""

import os
import sys
import time
import tty
from contextlib import suppress
from pathlib import Path

LINE = b"1.5 mA\r\n"
#: Slow enough to be read line by line. A faster meter is read in timed batches, and Wine 8 loses their time limit.
INTERVAL_S = 0.1

master, slave = os.openpty()
tty.setraw(slave)
os.set_blocking(master, False)
link = Path(sys.argv[1])
link.unlink(missing_ok=True)
link.symlink_to(os.ttyname(slave))
while True:
    # The pty fills up while nobody reads it.
    with suppress(BlockingIOError):
        os.write(master, LINE)
    time.sleep(INTERVAL_S)
