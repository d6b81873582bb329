"""A git repository of pretend firmware, whose build and flash set what the simulated meter shows."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from unittest.mock import patch

import psutil
from support.bench import until

from ampdiff.lab import control, worker
from ampdiff.lab.jobs import all_jobs
from ampdiff.project.project import Project

# It runs in the checkout being measured. The board and the journal are the bench's, outside any checkout.
TOOL = """
import json, os, pathlib, sys, time
bench = pathlib.Path(os.environ["AMPDIFF_PROJECT"]).parent
action = sys.argv[1]
with (bench / "journal").open("a") as journal:
    print(*sys.argv[1:], file=journal)
while (bench / "-".join(["hold", *sys.argv[1:]])).exists():
    time.sleep(0.02)
if (bench / f"fail-{action}").exists():
    sys.exit(f"{action} is broken")
def load(amperes):
    (bench / "next.json").write_text(json.dumps({"sleep_current_a": amperes}))
    os.replace(bench / "next.json", bench / "board.json")
if action == "build":
    sources = [path.read_text() for path in pathlib.Path().rglob("*.ma") if ".ampdiff" not in path.parts]
    pathlib.Path("image.bin").write_text(str(sum(map(float, sources)) / 1000))
elif action == "flash":
    image = pathlib.Path("image.bin").read_text()
    if (bench / "flash-takes").exists():
        time.sleep(float((bench / "flash-takes").read_text()))
    load(float(image))
elif action == "mode":
    load(float(sys.argv[2]) / 1000)
    print("switched")
elif action == "alert":
    with (bench / "alerts").open("a") as alerts:
        alerts.write(sys.stdin.read())
"""

METER = """
[meters.main]
driver = "sim"
state_file = "../board.json"
rate_hz = 1000
wakes = []
sleep_current_a = 0.01
noise_a = 1e-5
drift = 0
"""


def interruptible():
    """A `preexec_fn`. A suite that a shell runs in the background would hand down an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def processes_of(project_folder, *words):
    """The live processes that work in or for this project, and have an argument that ends in one of `words`."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if any(argument.endswith(words) for argument in process.cmdline()):
                places = [process.cwd(), *process.cmdline()]
                if any(Path(place).is_relative_to(project_folder.resolve()) for place in places):
                    found.append(process)
    return found


@contextmanager
def inline_jobs():
    """Jobs run to their end in this process, which saves starting one and lets a test patch them."""
    launch = control._launch

    def launch_and_work(project, job):
        worker.work(str(project.config_path), launch(project, job).id)
        return job

    with (
        patch.object(control, "spawn_detached"),
        patch.object(control, "_launch", launch_and_work),
        patch.object(Project, "keep_recorders"),
        patch.object(worker, "signal"),
        patch.object(worker, "guarded", lambda *_: nullcontext()),
    ):
        yield


class Firmware:
    """The board draws the sum, in mA, of the `*.ma` files. One that holds no number breaks the build."""

    def __init__(self, bench):
        self.bench, self.folder, self.outside = bench, bench.folder, bench.folder.parent
        (self.outside / "tool.py").write_text(TOOL, encoding="utf-8")
        self.git("init", "-q", "-b", "main")
        self.first = self.commit("Start", {"main.ma": 10, ".gitignore": "image.bin\nampdiff.toml\n"})

    def command(self, *arguments):
        return json.dumps([sys.executable, "-I", "-S", str(self.outside / "tool.py"), *map(str, arguments)])

    def configure(self, *, meter="", device="", modes=None, rest="", flashes=True):
        text = f"{METER}{meter}\n[device]\nsettle_s = 0.1\nmeasure_s = 0.2\n{device}\n"
        if flashes:
            text += f"build = {self.command('build')}\nflash = {self.command('flash')}\n"
        for name, milliamps in (modes or {}).items():
            text += f"[device.modes.{name}]\ncommand = {self.command('mode', milliamps)}\n"
        self.bench.configure(text + rest)
        return self

    def git(self, *arguments, folder=None):
        settings = [
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.invalid",
            "-c",
            "protocol.file.allow=always",
        ]
        command = ["git", *settings, *map(str, arguments)]
        done = subprocess.run(command, cwd=folder or self.folder, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files, folder=None):
        for name, content in files.items():
            ((folder or self.folder) / name).write_text(str(content), encoding="utf-8")

    def commit(self, subject, files=None, folder=None):
        self.write(files or {}, folder)
        self.git("add", "-A", folder=folder)
        self.git("commit", "-q", "--allow-empty", "-m", subject, folder=folder)
        return self.git("rev-parse", "HEAD", folder=folder)

    def _lines(self, name):
        path = self.outside / name
        return path.read_text(encoding="utf-8").splitlines() if path.exists() else []

    @property
    def journal(self):
        return self._lines("journal")

    @property
    def alerts(self):
        return [json.loads(line) for line in self._lines("alerts")]

    @property
    def milliamps(self):
        return round(json.loads((self.outside / "board.json").read_bytes())["sleep_current_a"] * 1000, 6)

    def flag(self, name):
        """`hold-ACTION[-ARGUMENT]` makes that command wait, and `fail-ACTION` makes it fail, while the file exists."""
        (self.outside / name).touch()
        return self.outside / name

    def job(self, job):
        return next(each for each in all_jobs(self.bench.project) if each.id == job)

    def finish(self, job):
        """The envelope of `get_job` once the job has ended."""
        until(lambda: self.job(job).state != "running", 150)
        return self.bench.call("get_job", job=job)

    def run(self, tool, /, **arguments):
        with inline_jobs():
            return self.finish(self.bench.ok(tool, **arguments)["job"])

    def result(self, tool, /, **arguments):
        answer = self.run(tool, **arguments)
        assert answer["data"]["state"] == "done", answer
        return answer["data"]["result"]
