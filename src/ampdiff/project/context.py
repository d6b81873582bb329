"""Who is calling, and what one call may do and wait for. It imports nothing heavy, since declarations name it."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from ampdiff.formats.capture import ReadOptions
    from ampdiff.project.project import Project
    from ampdiff.recorder.client import MeterLink
    from ampdiff.text.notes import Reader

#: Hosts expect an answer within 3 s. This leaves time to word it and send it.
PATIENCE_S = 2.2

#: Given a label for slow work, it yields a function that is told the share done.
ProgressBar = Callable[[str], AbstractContextManager[Callable[[float], None]]]


def _no_bar(label: str) -> AbstractContextManager[Callable[[float], None]]:
    return nullcontext(lambda share: None)


def _refuse(question: str) -> bool:
    return False


@dataclass(frozen=True, kw_only=True)
class Caller:
    """Each property stands alone: changing how much a caller is told never changes what it may reach."""

    #: For the audit log.
    name: str
    #: Whether paths must lie inside the project, as those on a model's or a browser's word must.
    confined: bool = False
    #: How long a call waits for slow work, which then goes on behind it. None waits for the end.
    patience_s: float | None = None
    #: How much of an answer it gets.
    length: Literal["whole", "screen", "model"] = "whole"
    reader: Reader = "person"
    #: A script is its user's own act, so nobody is asked before it changes things.
    asks_approval: bool = True
    #: A page that polls would flood the audit log.
    audits_reads: bool = True
    #: How a command's flags say that files are to be read.
    read_options: ReadOptions | None = None
    #: What was typed after `ampdiff`, for a hint that gives the command again with more flags.
    typed: tuple[str, ...] = ()
    progress: ProgressBar = _no_bar
    #: Puts a question to a person in the middle of an operation.
    confirm: Callable[[str], bool] = _refuse


SCRIPT = Caller(name="python", asks_approval=False)


def model_caller(name: str) -> Caller:
    return Caller(name=name, confined=True, patience_s=PATIENCE_S, length="model", reader="model")


class Context:
    """One call on one project. Its deadline runs from when this is made."""

    def __init__(self, project: Project, caller: Caller = SCRIPT) -> None:
        self.project = project
        self.caller = caller
        #: On the monotonic clock. None waits for the end.
        self.deadline = None if caller.patience_s is None else time.monotonic() + caller.patience_s

    @property
    def left_s(self) -> float:
        return math.inf if self.deadline is None else max(self.deadline - time.monotonic(), 0.0)

    def links(self, meter: str | None = None) -> list[MeterLink]:
        """Link to one meter's recorder, or to all."""
        return self.project.links(meter, patient=self.deadline is None)

    def readable_path(self, typed: str) -> Path:
        return self.project.readable_path(typed, confined=self.caller.confined)
