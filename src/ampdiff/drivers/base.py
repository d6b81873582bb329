"""The interface that every meter implements."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from ampdiff.core.blocks import Block
from ampdiff.core.errors import InputError
from ampdiff.core.meter import MeterInfo
from ampdiff.core.tables import Section
from ampdiff.drivers.offer import Question, UsbModel

_Line = Literal["D0", "D1", "D2", "D3", "D4", "D5", "D6", "D7"]
_LineName = Annotated[str, Field(pattern=r"^\w[\w.-]{0,29}$")]


class MeterSettings(Section):
    """The keys of a `[meters.NAME]` table that every driver has. Subclass it to add a driver's own."""

    driver: str
    description: str = ""
    #: The meter whose reading already includes this one's.
    fed_by: str | None = None
    #: Nominal: supplied unless a call names another, and assumed where none is measured.
    voltage_v: float | None = Field(None, gt=0)
    #: Without it, nothing may set this supply or switch it on.
    max_voltage_v: float | None = Field(None, gt=0)
    min_voltage_v: float | None = Field(None, ge=0)
    max_current_a: float | None = Field(None, gt=0)
    #: Switch the output on again when the meter returns after being lost while on.
    restore_power: bool = False
    #: False keeps summaries only.
    keep_samples: bool = True
    #: The target's own serial log, whose lines become markers.
    log_port: str | None = None
    log_baud: int = Field(115200, gt=0)
    #: Names for its digital lines, such as { D1 = "tx" }.
    digital: dict[_Line, _LineName] = Field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Reading:
    """One answer of a meter that gives single values. The recorder times it on arrival."""

    current_a: float | None = None
    voltage_v: float | None = None
    power_w: float | None = None
    #: The meter's own running total. The recorder deals with resets.
    energy_j: float | None = None
    #: The meter's own timestamp, in any form. A reading equal to the last, stamp too, is no new evidence.
    stamp: str | float | None = None
    #: Why this value may be old, such as a retained message. It is then shown, and never recorded.
    stale: str | None = None
    #: Why a meter that answered has no value, such as an overload. It is recorded as a gap.
    missing: str | None = None


@dataclass(frozen=True, kw_only=True)
class Output:
    """The state of a meter's supply or switch. None is unknown, or not applicable."""

    on: bool | None = None
    voltage_v: float | None = None
    current_limit_a: float | None = None


class Driver(ABC):
    """Translates one meter's protocol. Retries, reconnection, clocks and storage are the recorder's.

    The constructor does no I/O, and sets `info`; `open` may refine it. One thread makes every later call.
    Raise `UnavailableError` for a meter that is silent, busy, unplugged or garbled: the recorder then closes
    the driver and opens it again. Raise `InputError` for what retrying cannot mend, such as a wrong password.
    """

    Settings: ClassVar[type[MeterSettings]] = MeterSettings
    #: The devices for which `ampdiff init` offers this driver, and what it then asks.
    usb_models: ClassVar[tuple[UsbModel, ...]] = ()
    questions: ClassVar[tuple[Question, ...]] = ()

    info: MeterInfo
    #: For a meter that answers requests: the recorder calls `read` this often. None for one that sends.
    poll_interval_s: float | None = None
    #: How long a meter that sends may say nothing before it counts as lost.
    silence_s: float = 1.5
    #: `supply` sets a voltage; `switch` only passes or cuts power. Either implements `set_output`.
    control: Literal["supply", "switch"] | None = None
    #: Kept current by a driver that has `control`. Its voltage is assumed where none is measured.
    output: Output = Output()
    #: Whether `close` cuts the target's power. The recorder then stays while the output is on.
    closing_cuts_power: bool = False

    def __init__(self, settings: Any, folder: Path) -> None:
        """`settings` is an instance of `Settings`. Relative paths in it start from `folder`."""
        self.settings = settings
        self.folder = folder

    @property
    def identity(self) -> str | None:
        """Names the physical device, with no secret, so that it gets one owner. None if it is not shared."""
        return None

    @abstractmethod
    def open(self) -> None:
        """Connect, within about two seconds. This never resets a target or switches its power."""

    @abstractmethod
    def read(self, timeout_s: float) -> Block | Reading | None:
        """What the meter has to give within `timeout_s`, or None if a meter that sends has sent nothing.

        A block's `start_s` is on the meter's own clock, which is 0 at `open` and skips what was lost.
        """

    @abstractmethod
    def close(self) -> None:
        """Free the device. Called after a failed `open` too, and never raises."""

    def set_output(self, wanted: Output) -> None:
        """Apply a state that the recorder has checked against the operator's limits, and update `output`.

        A supply is always given its voltage with `on=True`. Raise `DeniedError`, before sending anything, for
        a value that the device cannot take.
        """
        raise InputError(f"{self.info.model} has no output to control.")

    def rewind(self) -> float | None:
        """A session is starting. A driver that plays a recording restarts it, with its clock at 0, and
        returns the length at which the session should end (`math.inf` for never)."""
        return None
