"""The command line. Its modules import the rest of ampdiff inside their commands, so that help is quick."""

import gc
import sys


def main() -> None:
    # Start-up makes many objects and no garbage: collecting less often takes a tenth off it.
    gc.set_threshold(50_000)

    from ampdiff.cli.run import run_app

    code = run_app(sys.argv[1:])
    # Python would otherwise search all of them for cycles, several times, on its way out.
    gc.freeze()
    sys.exit(code)
