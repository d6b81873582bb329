"""What differs between Windows, macOS and Linux. It imports only the standard library.

The modules named `win32*` can be imported on Windows alone.
"""

import sys

#: For wording. Behaviour that differs belongs in this package.
WINDOWS = sys.platform == "win32"
