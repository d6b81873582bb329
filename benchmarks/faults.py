"""How often a fault is told rightly, and its healthy look-alike is left alone, on devices drawn at random.

python benchmarks/faults.py [--full] [--seed N] [--only NAME ...] [--verbose]

Each function in `scenarios/` draws one device, and says whether ampdiff's answer was the true one.
"""

import argparse
import inspect
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from scenarios import digest, floors, readings, stages, story, verdicts

GROUPS = (digest, readings, story, floors, verdicts, stages)


def scenarios_of(group):
    functions = (each for each in vars(group).values() if inspect.isfunction(each))
    return [each for each in functions if each.__module__ == group.__name__ and each.__name__[0] != "_"]


def trial(scenario, seed, number):
    return bool(scenario(np.random.default_rng([seed, number, *scenario.__name__.encode()])))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="100 devices of each scenario, not 10")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--only", nargs="+", help="these scenarios alone")
    parser.add_argument("--verbose", action="store_true", help="list the devices that were missed")
    options = parser.parse_args()
    count = 100 if options.full else 10
    print("| Scenario | Right |\n|---|---|")
    for group in GROUPS:
        chosen = [each for each in scenarios_of(group) if each.__name__ in (options.only or [each.__name__])]
        right = 0
        for scenario in chosen:
            missed = [number for number in range(count) if not trial(scenario, options.seed, number)]
            right += count - len(missed)
            listed = f" missed {missed}" if options.verbose and missed else ""
            print(
                f"| {scenario.__name__.replace('_', ' ')} | {count - len(missed)}/{count} |{listed}",
                flush=True,
            )
        if chosen:
            print(f"| **{group.__doc__.rstrip('.')}** | {right}/{count * len(chosen)} |")


if __name__ == "__main__":
    main()
