"""A job's record on disk: written by its own process, and read by any client."""

import json
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from ampdiff.answers.base import Answer, Label, Line, Worded
from ampdiff.answers.jobs import JobState
from ampdiff.core.errors import AmpdiffError, InputError
from ampdiff.core.files import known_fields, links_in, write_atomically
from ampdiff.core.notes import Note, note, verbatim
from ampdiff.core.result import plain
from ampdiff.drivers.base import Output
from ampdiff.lab.plans import Plan
from ampdiff.live.recording import stop_session
from ampdiff.project.project import Project
from ampdiff.recorder import limits
from ampdiff.recorder.control import pack_error
from ampdiff.store.sessions import Store
from ampdiff.system.files import read_replaceable
from ampdiff.text.notes import say
from ampdiff.text.reply import reply_to

FORMAT_VERSION = 1
_RECORD = "job.json"
_STARTING_S = 60
_SAVE_EVERY_S = 0.3
#: A client that looks at a dead job holds its lock for at most about this long.
_CLIENT_HOLDS_S = 3.0


class Cancelled(Exception):
    """Raised inside a job that was asked to stop."""


@dataclass(kw_only=True)
class Job:
    folder: Path
    plan: Plan
    #: The `[device]` table as it was approved.
    device: dict[str, Any]
    started_at: float = field(default_factory=time.time)
    pid: int | None = None
    #: Its client has not yet started its process, and holds the job's lock until it has.
    is_launching: bool = False
    state: JobState = "running"
    progress: float = 0.0
    step: str = "starting"
    #: The finished runs in order, each with the `key` of what it measured, its `session` and a `note` on it.
    runs: list[dict[str, str]] = field(default_factory=list)
    #: What the job has changed and not put back: supplies as they were found, the mode, the firmware.
    owed_supplies: dict[str, dict[str, Any]] = field(default_factory=dict)
    owes_mode: bool = False
    owes_firmware: bool = False
    #: The operator's command that it is running.
    command: str | None = None
    #: The folder of the run that it started last.
    latest_session: str | None = None
    summary: str = ""
    #: The summary's lines, each as its text and topic, and the answer's labels. Older records lack them.
    lines: list[list[str]] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    result: dict[str, Any] | None = None
    error: dict[str, str] | None = None
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.id = self.folder.name
        self.log = self.folder / "commands.log"
        #: Any client may make this file, to ask the job to stop.
        self.cancel_request = self.folder / "cancel"
        #: Held back while it runs, so that its end can be recorded on a full disk.
        self.reserve = self.folder / "reserve"
        #: Set once the device is being put back, which a full disk must not stop.
        self.saves_may_fail = False
        self._saved_at = 0.0

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            if links := links_in(folder):
                raise ValueError(f"{links[0].name} is a link")
            stored = json.loads(read_replaceable(folder / _RECORD))
            if stored["format"] > FORMAT_VERSION:
                raise ValueError("a newer ampdiff wrote it")
            known = known_fields(cls, stored)
            known["plan"] = Plan(**known_fields(Plan, known["plan"]))
            if "labels" not in known:
                known["labels"] = _older_labels(known["plan"], known.get("summary", ""))
            return cls(folder=folder, **known)
        except (OSError, ValueError, KeyError, TypeError) as error:
            hint = f"Upgrade ampdiff, or delete {folder}."
            raise InputError(f"Job {folder.name} cannot be read: {error}.", hint=hint) from error

    @classmethod
    def open(cls, folder: Path) -> Self:
        """As `read`, but a job whose process has died is shown as failed."""
        job = cls.read(folder)
        if job._should_be_locked():
            with suppress(Timeout), job.lock().acquire(timeout=0):
                if (job := cls.read(folder))._should_be_locked():
                    job._record_death()
        return job

    def _should_be_locked(self) -> bool:
        """Nobody holds the lock while a new process loads its libraries."""
        is_overdue = time.time() - self.started_at > _STARTING_S
        return self.state == "running" and (self.is_launching or self.pid is not None or is_overdue)

    def _record_death(self) -> None:
        cause = "Its process was killed, or the computer stopped." if self.pid else "It could not start."
        self.state = "failed"
        self.error = pack_error(AmpdiffError(cause, code="job_killed"))
        self._drop_latest_run()
        if self.owes_firmware:
            self.warn(note("may_hold_other_commit"))
        if self.owes_mode:
            self.warn(note("mode_not_put_back"))
        for caveat in self._left_behind():
            self.warn(caveat)
        self.saves_may_fail = True
        self.save()

    def _drop_latest_run(self) -> None:
        """Part of a run must not be taken for a measurement of that commit."""
        # A record can come with a clone, so only the name counts, and only in this project.
        store = Store(self.folder.parent.with_name("sessions"))
        with suppress(AmpdiffError, OSError):
            session = store.get(Path(self.latest_session or "").name)
            if session and session.manifest.provenance.get("job") == self.id and session.is_recording():
                store.delete(stop_session(session))

    def _left_behind(self) -> list[Note]:
        left = [
            note("supply_to_go_back", meter=name, setting=limits.describe(Output(**found)))
            for name, found in self.owed_supplies.items()
        ]
        return [*left, note("command_may_run", command=self.command)] if self.command else left

    def record_cleared_up(self, put_back: Collection[str]) -> None:
        """Its command has ended and its supplies are back, so take back the warnings that they were not."""
        if self.state == "running" or not (self.owed_supplies or self.command):
            return
        with suppress(Timeout, InputError), self.lock().acquire(timeout=_CLIENT_HOLDS_S):
            job = Job.read(self.folder)
            if job.state != "running":
                outdated = {say(caveat) for caveat in job._left_behind()}
                job.warnings = [warning for warning in job.warnings if warning not in outdated]
                for name in job.owed_supplies.keys() & put_back:
                    job.warn(note("supply_was_put_back", meter=name))
                job.owed_supplies, job.command = {}, None
                job.saves_may_fail = True
                job.save()

    def warn(self, caveat: Note) -> None:
        if (text := say(caveat)) not in self.warnings:
            self.warnings.append(text)

    def keep_answer(self, answer: Answer) -> None:
        """Store it in words, so that the record does not depend on the types of this version."""
        reply = reply_to(answer)
        self.summary = reply.summary
        self.lines = [[line.text, line.topic] for line in reply.lines]
        self.labels = list(reply.labels)
        self.result = plain(reply.data, rounded=False)
        self.warnings = list(dict.fromkeys([*self.warnings, *reply.warnings]))
        self.progress = 1.0

    def answer(self) -> Worded:
        """Give what `keep_answer` stored."""
        return Worded(
            lines=tuple(Line(*line) for line in self.lines) or (Line(self.summary),),
            data=self.result or {},
            caveats=tuple(verbatim(self.warnings)),
            labels=tuple(self.labels),
        )

    @contextmanager
    def launching(self) -> Iterator[None]:
        """Save it, for the block to start its process. If this client dies first, the next one sees that at once."""
        with self.lock():
            self.is_launching = True
            self.save()
            yield
            self.is_launching = False
            self.save()

    def lock(self) -> FileLock:
        """Its process holds this for as long as it lives."""
        return FileLock(self.folder / "alive.lock")

    def save(self) -> None:
        stored = {"format": FORMAT_VERSION} | asdict(self)
        del stored["folder"]
        try:
            write_atomically(self.folder / _RECORD, json.dumps(stored, indent=1))
        except OSError:
            if not self.saves_may_fail:
                raise
        self._saved_at = time.monotonic()

    def report(self, step: str, progress: float = 0.0) -> None:
        """Progress never goes back, though a job may find that it has more to do."""
        is_news = step != self.step or time.monotonic() - self._saved_at > _SAVE_EVERY_S
        self.step, self.progress = step, min(max(self.progress, progress), 0.99)
        if is_news:
            self.save()

    def check_cancelled(self) -> None:
        if self.cancel_request.exists():
            raise Cancelled

    def pause(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self.check_cancelled()
        while (left_s := deadline - time.monotonic()) > 0:
            time.sleep(min(left_s, 0.05))
            self.check_cancelled()


def _older_labels(plan: Plan, summary: str) -> list[Label]:
    """A record with no labels admits a simulated meter in these fixed words, which outlast its sessions."""
    admission = "(Simulated meter.)" if plan.kind == "bisect" else " (simulated)"
    return ["simulated"] if admission in summary else []


def jobs_folder(project: Project) -> Path:
    return project.data_folder / "jobs"


def all_jobs(project: Project) -> list[Job]:
    """Newest first."""
    found = []
    for record in jobs_folder(project).glob(f"*/{_RECORD}"):
        with suppress(InputError):
            found.append(Job.open(record.parent))
    return sorted(found, key=lambda job: job.started_at, reverse=True)


def find_job(project: Project, reference: str) -> Job | None:
    """By id, or as `last`."""
    if reference == "last":
        return next(iter(all_jobs(project)), None)
    is_id = reference.replace("-", "").isalnum() and len(reference) <= 100
    folder = jobs_folder(project) / reference
    return Job.open(folder) if is_id and (folder / _RECORD).exists() else None
