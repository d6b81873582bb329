"""What a driver tells `ampdiff init`: the USB devices that are its meters, and what to ask about one."""

import math
from dataclasses import dataclass

UsbId = tuple[int, int]
Value = str | float | bool


@dataclass(frozen=True, kw_only=True)
class UsbModel:
    """A meter that `init` knows by its USB id, without opening it."""

    name: str
    #: Vendor and product.
    usb_id: UsbId
    #: False for a device that the system does not list as a serial port.
    has_port: bool = True
    #: Other products have this id too, as with a serial bridge. It is then taken only on the user's word.
    shares_id: bool = False


@dataclass(frozen=True, kw_only=True)
class Question:
    """One key of a new meter's table. Unanswered, it is written as a comment, with its example.

    The answer is yes or no with `yes_no`, a number with `unit`, and otherwise text.
    """

    key: str
    example: Value
    #: With no prompt, the key is only shown in the file.
    prompt: str = ""
    #: Written beside the key.
    comment: str = ""
    #: The key's values for yes and for no.
    yes_no: tuple[Value, Value] | None = None
    unit: str | None = None
    lowest: float = 0.0
    highest: float = math.inf
    #: An earlier question's key. Its answer replaces `lowest`, and if it has none this is not asked.
    at_least: str | None = None


def voltage_question(lowest_v: float, highest_v: float) -> Question:
    return Question(
        key="voltage_v",
        example=3.3,
        prompt="The target's supply voltage",
        comment="the target's supply voltage",
        unit="V",
        lowest=lowest_v,
        highest=highest_v,
    )


def output_questions(lowest_v: float, highest_v: float) -> tuple[Question, ...]:
    """For a meter that supplies or switches power, in the range that it can supply or carry."""
    limit = Question(
        key="max_voltage_v",
        example=3.6,
        prompt="The most that the target may ever get",
        comment="without it, nothing may switch this on",
        unit="V",
        highest=highest_v,
        at_least="voltage_v",
    )
    restore = Question(key="restore_power", example=True, comment="switch on again after a replug")
    return voltage_question(lowest_v, highest_v), limit, restore
