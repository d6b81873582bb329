"""How a figure stands against the operator's limit."""

from typing import Annotated

from ampdiff.answers.base import Record
from ampdiff.core.notes import Note


class BudgetRow(Record):
    """One limit, and how the session stands against it."""

    basis: Annotated[str, "What is limited, such as `mean_current_a`"]
    meter: str | None
    mode: str | None
    limit: float
    value: float | None
    passed: Annotated[bool | None, "Null if it cannot tell"]
    summary: Note
