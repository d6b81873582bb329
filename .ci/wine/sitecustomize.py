"""Steps round two calls that Wine 8 lacks, in every Python process of the venv."""

import _winapi
import sys
from types import SimpleNamespace

# Without it, `shutil` copies by hand.
del _winapi.CopyFile2
# pyserial cannot even import its lister of ports.
sys.modules["serial.tools.list_ports_windows"] = SimpleNamespace(comports=lambda include_links=False: [])
