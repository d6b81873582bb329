"""The simulated bench on which agent_eval.py sets its tasks.

It has a duty-cycled MCU rail with a supply, a steady modem rail, six saved sessions and a small git repository.
It is the same for every task, so the server's prompt cache holds.
"""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import ampdiff
from ampdiff.core.blocks import Marker
from ampdiff.drivers.sim import Board, Simulation, Wake, update_state
from ampdiff.project.project import Project
from ampdiff.store.sessions import Manifest, Rail, new_id
from ampdiff.store.writer import StreamWriter

VOLTAGES = {"main": 3.3, "modem": 5.0}
ADVERT = Wake(period_s=0.5, duration_s=0.004, current_a=9e-3)
SENSE = Wake(period_s=2, duration_s=0.03, current_a=2e-3, offset_s=0.5, jitter=0)
TRANSMIT = Wake(period_s=2, duration_s=0.01, current_a=45e-3, offset_s=0.53, jitter=0)
UPLOAD = Wake(period_s=10, duration_s=0.5, current_a=20e-3, offset_s=3, jitter=0)
BOARDS = {
    "main": Board(),
    "modem": Board(sleep_current_a=0.245, wakes=(), noise_a=0.01),
    "beacon": Board(sleep_current_a=3e-6, wakes=(ADVERT,)),
    "long-advert": Board(sleep_current_a=3e-6, wakes=(ADVERT.model_copy(update={"duration_s": 0.006}),)),
    "tracker": Board(sleep_current_a=12e-6, wakes=(SENSE, TRANSMIT)),
    "uplink": Board(sleep_current_a=40e-6, wakes=(UPLOAD,)),
    "leaking": Board(sleep_current_a=600e-6, wakes=(ADVERT,)),
}
#: Oldest first. Each is a run of boards, with the seconds that each lasts.
SESSIONS = {
    "rev-a": [("beacon", 30)],
    "rev-b": [("long-advert", 30)],
    "rev-c": [("beacon", 30)],
    "tracker": [("tracker", 40)],
    "uplink": [("uplink", 60)],
    "soak": [("beacon", 40), ("leaking", 30), ("beacon", 30)],
}
CONFIG = """
[meters.main]
driver = "sim"
description = "主控 MCU rail"
voltage_v = 3.3
max_voltage_v = 3.6
state_file = ".ampdiff/main.json"

[meters.modem]
driver = "sim"
description = "LTE modem rail"
voltage_v = 5.0
rate_hz = 1000
sleep_current_a = 0.245
noise_a = 0.01
wakes = []
state_file = ".ampdiff/modem.json"

[agent]
temperature = 0
max_reply_tokens = 400
context_tokens = {context_tokens}
"""
FILES = {
    "power-budget.md": "# Power budget\nThe tracker may draw at most 200 µA on average.\n",
    "firmware/beacon.h": "#define ADV_INTERVAL_MS 500\n#define STATUS_LED 1\n",
}


def uplink_log() -> Iterator[Marker]:
    for start_s in range(3, 60, 10):
        yield Marker(start_s - 0.05, "upload start", "log")
        yield Marker(start_s + 0.55, "upload done", "log")
    yield Marker(47.3, "ERR flash timeout", "log")


class Workbench:
    def __init__(self, folder: Path, context_tokens: int) -> None:
        self.folder = folder
        (folder / "firmware").mkdir(parents=True)
        for name, text in FILES.items():
            (folder / name).write_text(text, encoding="utf-8")
        config = folder / "ampdiff.toml"
        config.write_text(CONFIG.format(context_tokens=context_tokens), encoding="utf-8")
        self.project = Project(config)
        self.project.make_data_folder()
        self.bench = ampdiff.Bench(config)
        self._git("init")
        self._git("add", ".")
        self._git("commit", "-m", "Add the firmware")
        self._saved = {self._save_session(name, seed) for seed, name in enumerate(SESSIONS)}
        self.bench._dispatcher.project.keep_recorders()

    def _git(self, *arguments: str) -> None:
        identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
        subprocess.run(["git", *identity, *arguments], cwd=self.folder, check=True, capture_output=True)

    def _save_session(self, name: str, seed: int) -> str:
        simulation = Simulation(Board(), rate_hz=10_000, seed=seed, run=seed)
        with self.project.store.draft(session := new_id()) as folder:
            writer = StreamWriter(folder / "main", simulation.info)
            for board, duration_s in SESSIONS[name]:
                simulation.board = BOARDS[board]
                for block in simulation.blocks(duration_s):
                    writer.append(block)
            for line in uplink_log() if name == "uplink" else ():
                writer.mark(line)
            writer.close()
            Manifest(rails=[Rail(name="main", driver="sim")], name=name, started_at=time.time()).save(folder)
        self.bench.analyze(session)
        return session

    def prepare(self, fault: str | None) -> None:
        """Undo what the last task did, and wait until the meters show the state that this one needs."""
        self._git("reset", "--hard")
        self._git("clean", "-fd")
        for session in self.project.store.sessions():
            if session.id not in self._saved:
                with suppress(ampdiff.AmpdiffError):
                    self.bench.stop(session.id)
                self.project.store.delete(session)
        (self.project.data_folder / "baseline").unlink(missing_ok=True)
        for meter in VOLTAGES:
            wanted = "unplugged" if meter == fault else None
            path = self.project.data_folder / f"{meter}.json"
            if not path.exists() or json.loads(path.read_bytes())["fault"] != wanted:
                update_state(path, fault=wanted)
            deadline = time.monotonic() + 180
            while self._is_ready(meter) == (meter == fault):
                if time.monotonic() > deadline:
                    raise SystemExit(f"The simulated meter {meter} did not settle.")
                time.sleep(1)

    def _is_ready(self, meter: str) -> bool:
        try:
            if meter == "main" and self.supply_v() != VOLTAGES["main"]:
                self.bench.set_supply("main", on=True, voltage_v=VOLTAGES["main"])
                time.sleep(11)
            window = self.bench.read(meter, window="10s").data
        except ampdiff.UnavailableError:
            return False
        return window["duration_s"] > 9.9 and window["coverage"] > 0.99

    def supply_v(self) -> float:
        return round(self.bench.read("main").data["readings"][0]["voltage_v"], 1)
