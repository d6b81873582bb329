"""How the gate and the trend do on a real team's nightly runs, as they were and with regressions planted in them.

python benchmarks/gate.py NIGHTLY_FOLDER

The folder holds one capture a night, and `runs.json` with each night's `night` and `sleep_current_a`.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

from ampdiff.analysis import tuning
from ampdiff.analysis.explain import explain
from ampdiff.analysis.history import standings
from ampdiff.analysis.judgement import Rule
from ampdiff.analysis.run_figures import figures_of
from ampdiff.analysis.steps import lasting_steps
from ampdiff.core.trace import MemoryTrace
from ampdiff.formats.capture import ReadOptions
from ampdiff.formats.catalog import open_capture

RULE = Rule()
#: A night whose floor is above this belongs to the team's own regression.
REGRESSED_A = 1e-3
NIGHTS_ALLOWED = 10
#: A step counts if its first run is this near the planted one.
NEAR = 5


def read(path):
    with open_capture(path, ReadOptions()) as capture:
        return figures_of(explain(MemoryTrace(capture.info, list(capture.blocks()))), {})


def raised(run, startup=1.0, routine=1.0):
    parts = [(part, value * (startup if part.unit == "C" else routine)) for part, value in run.parts]
    scaled = {name: getattr(run, name) * routine for name in ("mean", "mean_error", "rest", "wake_charge")}
    return replace(run, parts=parts, startup=run.startup * startup, **scaled)


def as_they_were(runs, regressed):
    judged = standings(runs, RULE)
    first = regressed.index(True)
    print(f"The regression's first night, {first}: {judged[first].verdict}, {judged[first].cause}")
    print(
        f"Its nights that fail: {sum(each.verdict == 'worse' for each in judged[first:][: sum(regressed)])}",
        end="",
    )
    print(f"/{sum(regressed)}")
    quiet = {at: each.verdict for at, each in enumerate(judged) if each and not regressed[at]}
    passed = sum(verdict in ("same", "better") for verdict in quiet.values())
    failed = [at for at, verdict in quiet.items() if verdict == "worse"]
    print(
        f"Other nights after the first {tuning.HISTORY_RUNS}: {passed}/{len(quiet)} pass; these fail: {failed}"
    )
    print("Steps:", ", ".join(f"{step.place} ({step.cause})" for step in lasting_steps(runs, RULE)))


def planted(quiet):
    nights = range(tuning.HISTORY_RUNS, len(quiet) - NIGHTS_ALLOWED)
    doubled = [standings([*quiet[:at], raised(quiet[at], startup=2)], RULE)[-1].verdict for at in nights]
    print(f"Start-up doubled, fails that night: {doubled.count('worse')}/{len(nights)}")
    for name, rise in (("everything", (1.15, 1.15)), ("the routine", (1, 1.15)), ("start-up", (1.15, 1))):
        found = 0
        for at in nights:
            runs = [*quiet[:at], *(raised(run, *rise) for run in quiet[at : at + NIGHTS_ALLOWED])]
            mornings = range(at + tuning.LASTING_RUNS, len(runs) + 1)
            steps = (step for count in mornings for step in lasting_steps(runs[:count], RULE))
            found += any(abs(step.place - at) <= NEAR and step.after > step.before for step in steps)
        print(f"15% more in {name}, a step within {NIGHTS_ALLOWED} nights: {found}/{len(nights)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    known = json.loads((folder / "runs.json").read_bytes())
    runs = [read(next(folder.glob(f"{night['night']}*"))) for night in known]
    regressed = [night["sleep_current_a"] > REGRESSED_A for night in known]
    as_they_were(runs, regressed)
    planted([run for run, is_regressed in zip(runs, regressed, strict=True) if not is_regressed])


if __name__ == "__main__":
    main()
