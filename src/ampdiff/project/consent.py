"""Puts a project's grants to a person, and records the answer."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ampdiff.core.errors import InputError
from ampdiff.core.grants import Grant, is_recorded, record_trust
from ampdiff.project.project import Project
from ampdiff.text.topics.trust import trust_question


@dataclass(frozen=True)
class TrustRequest:
    """The grants as they were when the question was worded: what the file says later is not agreed to."""

    config_path: Path
    grants: list[Grant]

    @property
    def question(self) -> str:
        return trust_question(self.config_path, self.grants)

    def accept(self) -> None:
        record_trust(self.config_path, self.grants)


def pending_trust(project: Project) -> TrustRequest | None:
    """None where all is trusted, or the file is broken, which the call that needs it will say."""
    with suppress(InputError):
        grants = project.grants()
        if not all(map(is_recorded, grants)):
            return TrustRequest(grants[0].config_path, grants)
    return None


def offer_trust(project: Project, confirm: Callable[[str], bool]) -> bool:
    """Whether the project is trusted afterwards."""
    if (request := pending_trust(project)) is None:
        return True
    if agreed := confirm(request.question):
        request.accept()
    return agreed


def trust_written(config_path: Path) -> None:
    """Trust a file that ampdiff has just written on its user's word."""
    offer_trust(Project(config_path), lambda question: True)
