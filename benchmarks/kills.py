"""Kills recorders, clients and jobs at random moments, and counts what was lost or left behind."""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.bench import AMPDIFF, SIM, Workbench, end_recorders, is_alive, until
from support.firmware import Firmware, processes_of

TARGET_S = 1.0
NOMINAL_V = 1.8
PLANNED_S = 1.0
#: A pretend flash takes this long, so that many kills fall inside one.
FLASH_S = 0.6
JOB_PROCESSES = ("ampdiff.lab", "ampdiff.lab.guardian", "supervisor.py", "tool.py")


class Trials:
    def __init__(self, scratch, seed):
        self.random = random.Random(seed)
        self.lost_s = {"recorder": [], "client": []}
        self.faults = Counter(dict.fromkeys(["wrong passes", "orphans", "changed supplies", "unlisted"], 0))
        self.steps = Counter()
        self.supply_back_s = []
        for name in ("logging", "clients", "lab/project"):
            (scratch / name).mkdir(parents=True)
        self.logging = Workbench(scratch / "logging").configure(SIM + "rate_hz = 100000\n")
        self.clients = Workbench(scratch / "clients").configure(SIM)
        self.firmware = Firmware(Workbench(scratch / "lab/project"))
        self.firmware.configure(
            meter=f"voltage_v = {NOMINAL_V}\nmax_voltage_v = 3.6\n",
            rest='[[budgets]]\nmean_current = "20 mA"\n',
        )
        (self.firmware.outside / "flash-takes").write_text(str(FLASH_S))
        self.firmware.commit("Draw five times as much", {"main.ma": 50})

    def kill_recorder(self):
        """What is lost is the time from the last sample kept to the kill."""
        bench = self.logging
        session = bench.ok("start_power_logging")["session"]
        recorder = psutil.Process(bench.pid())
        time.sleep(self.random.uniform(0, 2))
        recorder.kill()
        killed_at = time.time()
        ended = bench.wait_ended(session)
        self.lost_s["recorder"].append(killed_at - ended.manifest.started_at - ended.duration_s)
        self._check_listing(bench)

    def kill_client(self):
        bench = self.clients
        bench.ok("read_power_now")
        before = len(session_folders(bench))
        command = [*AMPDIFF, "record", "--for", f"{PLANNED_S}s"]
        with subprocess.Popen(
            command, cwd=bench.folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as client:
            # Half of the kills are aimed at the few milliseconds in which a session is made.
            if self.random.random() < 0.5:
                while client.poll() is None and len(session_folders(bench)) == before:
                    time.sleep(0.0005)
                time.sleep(self.random.uniform(0, 0.02))
            else:
                time.sleep(self.random.uniform(0, 2))
            client.kill()

    def count_clients_sessions(self):
        """Each must be listed as damaged, if it never got a sample, or else have run to its planned end."""
        bench = self.clients
        # One that has no samples counts as starting for 15 s.
        time.sleep(16)
        for row in bench.ok("list_power_sessions", limit=1000)["sessions"]:
            self.faults["orphans"] += row["state"] == "recording"
            if "damage" in row:
                self.steps["client: listed as damaged"] += 1
            else:
                self.lost_s["client"].append(PLANNED_S - row["duration_s"])
        self._check_listing(bench)

    def _check_listing(self, bench):
        store = bench.project.store
        folders = session_folders(bench)
        self.faults["unlisted"] += len(folders) - bench.ok("list_power_sessions")["total"]
        for name in folders:
            store.delete_by_id(name)

    def kill_job(self):
        """The victim installs good firmware. The check that follows at once is of bad firmware, and must fail."""
        firmware, bench = self.firmware, self.firmware.bench
        kind = self.random.choice(["check", "sweep", "bisect"])
        if kind == "check":
            firmware.write({"main.ma": 10})
            job = bench.ok("measure_power_change")["job"]
        elif kind == "sweep":
            job = bench.ok("run_power_experiment", voltages_v=[3.0, 3.6])["job"]
        else:
            job = bench.ok("bisect_power_regression", good=firmware.first, bad="HEAD")["job"]
        pid = until(lambda: firmware.job(job).pid)
        time.sleep(self.random.uniform(0, 1.5 if kind == "check" else 2.5))
        step = firmware.job(job).step.split()[0]
        with suppress(psutil.NoSuchProcess):
            psutil.Process(pid).kill()
        killed_at = time.monotonic()
        self.steps[f"job: {step}"] += 1
        until(lambda: not is_alive(pid))
        if kind == "sweep":
            # No next job may be needed for this.
            self.faults["changed supplies"] += not holds(self._is_nominal)
            self.supply_back_s.append(time.monotonic() - killed_at)
        else:
            firmware.write({"main.ma": 50})
            result = firmware.finish(bench.ok("measure_power_change")["job"])["data"]["result"]
            self.faults["checks that gave no verdict"] += result is None
            self.faults["wrong passes"] += bool(result) and result["passed"] is not False
        self.faults["orphans"] += not holds(self._is_clean)
        self.faults["changed supplies"] += not self._is_nominal()

    def _is_nominal(self):
        return self.firmware.bench.project.links()[0].status().supply["voltage_v"] == NOMINAL_V

    def _is_clean(self):
        firmware = self.firmware
        return not (
            processes_of(firmware.folder, *JOB_PROCESSES)
            or len(firmware.git("worktree", "list").splitlines()) > 1
            or any(session.is_recording() for session in firmware.bench.project.store.every()[:3])
        )

    def report(self, kills):
        print(f"{kills} kills")
        for victim, lost in self.lost_s.items():
            print(f"  most lost to a killed {victim}: {max(lost, default=0):.2f} s (target {TARGET_S:g} s)")
        print(f"  longest until a killed sweep's supply was back: {max(self.supply_back_s, default=0):.1f} s")
        for name, count in [*self.faults.items(), *sorted(self.steps.items())]:
            print(f"  {name}: {count}")


def session_folders(bench):
    return [folder.name for folder in bench.project.store.folder.glob("2*")]


def holds(condition):
    with suppress(AssertionError):
        return until(condition, 15)
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="300 kills, not 15")
    parser.add_argument("--kills", type=int, help="any other number")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HOME"] = os.environ["USERPROFILE"] = scratch
        trials, done = Trials(Path(scratch).resolve(), options.seed), 0
        trials.firmware.bench.ok("read_power_now")
        turns = [trials.kill_recorder, trials.kill_client, trials.kill_job]
        try:
            while done < (options.kills or (300 if options.full else 15)):
                turns[done % len(turns)]()
                done += 1
            trials.count_clients_sessions()
        finally:
            trials.report(done)
            end_recorders()
    sys.exit(trials.faults.total() > 0 or max(map(max, filter(None, trials.lost_s.values()))) > TARGET_S)


if __name__ == "__main__":
    main()
