"""What a file leaves open, and the flags that would settle it."""

from collections.abc import Sequence
from typing import NamedTuple

from ampdiff.core.errors import InputError


class Need(NamedTuple):
    """A flag that a file needs."""

    #: Such as `--unit` or `--rate`.
    flag: str
    #: What follows it. A word in capitals stands for what only the user knows.
    shown: str
    #: An answer that lets the reading go on to the next question, where `shown` is none. Its result is never used.
    trial: str | None = None


RATE = Need("--rate", "HZ", "1")
SHUNT = Need("--shunt", "OHMS", "1")
DATE_ORDER = Need("--unit", "date=ORDER", "date=dmy")
DECIMAL_MARK = Need("--unit", "decimal=MARK", "decimal=point")
OUTLIERS = Need("--unit", "outliers=CHOICE", "outliers=keep")


def choice(role: str, name: str, *, is_likely: bool = True) -> Need:
    """Suggest a column, a series or a sheet. One that is not likely only serves as the trial answer."""
    if not is_likely:
        return Need("--column", f"{role}=NAME", f"{role}={name}")
    return Need("--column", f"{role}={''.join(filter(str.isprintable, name[:200]))}")


class QuestionError(InputError):
    """The file can be read in more than one way."""

    default_code = "ambiguous_file"
    needs: Sequence[Need] = ()


def ambiguous(message: str, hint: str, *needs: Need) -> QuestionError:
    question = QuestionError(message, hint=hint)
    question.needs = needs
    return question


def as_one(questions: Sequence[QuestionError]) -> QuestionError:
    needs = [need for question in questions for need in question.needs]
    # What was said of a column that only a trial chose would mislead.
    tried = [repr(need.trial.partition("=")[2]) for need in needs if need.trial and "=NAME" in need.shown]
    later = (each.message for each in questions[1:] if not any(name in each.message for name in tried))
    messages = dict.fromkeys([questions[0].message, *later])
    hints = dict.fromkeys(question.hint for question in questions)
    return ambiguous(" ".join(messages), " ".join(hints), *needs)
