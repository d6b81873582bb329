"""Setting a bench up, checking it, and serving it."""

from typing import Annotated, Any, Literal

from ampdiff.answers.base import Answer, Cause, Record, SessionId, Unlisted, Verdict
from ampdiff.core.errors import AmpdiffError
from ampdiff.core.notes import Note


class UsbDevice(Record):
    """Something that is plugged in, judged by its USB id alone."""

    description: str
    usb_id: str
    driver: Annotated[str | None, "Null for a serial port that no meter's id explains"] = None
    certain: Annotated[bool, "False where other products share the id"] = True
    port: str | None = None
    serial: str | None = None


class UsbDevices(Answer):
    """None of them was opened."""

    devices: tuple[UsbDevice, ...]


class NewMeter(Record):
    """One table of the new file."""

    name: str
    driver: str | None
    description: Unlisted[str]


class NewConfig(Answer):
    """A first `ampdiff.toml`."""

    path: str
    meters: tuple[NewMeter, ...]
    toolchain: Annotated[str | None, "What the project was recognised as"] = None


class Fault(Record):
    """What is wrong, and how to mend it."""

    code: str
    message: str
    hint: str


class CheckupRow(Record):
    """One meter, as it was watched."""

    name: str
    problem: Fault | None
    rate_hz: float | None = None
    refresh_hz: Annotated[float | None, "How often its value is new"] = None
    coverage: float | None = None
    noise_a: float | None = None
    noise_w: float | None = None
    #: Each entry is one line.
    observations: Unlisted[tuple[tuple[Note, ...], ...]] = ()


class CommandRow(Record):
    """One key of `[device]`. Its programs were looked for, and not run."""

    key: str
    problem: Fault | None


class Checkup(Answer):
    """Its status and error are those of the first problem."""

    meters: tuple[CheckupRow, ...]
    commands: Annotated[tuple[CommandRow, ...], "Empty where a meter was named"]
    first_problem: Unlisted[AmpdiffError | None]
    dialogue: Annotated[str | None, "The file that `--save` wrote"] = None

    @property
    def failure(self) -> AmpdiffError | None:
        return self.first_problem


class Permissions(Answer):
    """The tools that run without asking."""

    allowed: tuple[str, ...]
    project: Unlisted[str]


class Installation(Answer):
    """An entry in an MCP host's settings."""

    host: str
    path: str
    name: str
    entry: dict[str, Any]
    backup: Annotated[str | None, "Where the earlier file is kept"] = None
    changed: bool = False
    host_title: Unlisted[str]
    #: The entry as the host's file spells it, where it is only shown.
    printed: Unlisted[str | None] = None


class Serving(Answer):
    """A server that is about to listen."""

    url: str
    token: Annotated[str | None, "Null where it came from the environment"]
    service: Unlisted[Literal["mcp", "dashboard"]]
    token_variable: Unlisted[str]
    sign_in_url: Unlisted[str | None]


class Demo(Answer):
    """What the demo found on its simulated board."""

    simulated: bool = True
    readings: list[dict[str, Any]]
    logged: Annotated[dict[str, Any], "As from `analyze`"]
    before: SessionId
    after: SessionId
    verdict: Verdict
    cause: Cause | None
    comparison: dict[str, Any]
    stages: Annotated[list[dict[str, Any]], "As `compare` gives them, for a longer packet"]
    first_bad_commit: str | None
    steps: int
    files: list[str]
    report: Annotated[str | None, "With `--keep`"]
