"""Gives and takes back trust in a project."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ampdiff.answers.trust import GrantRow, Trust
from ampdiff.core.errors import DeniedError, InputError
from ampdiff.core.grants import Grant, is_recorded, record_trust
from ampdiff.core.notes import note
from ampdiff.project.consent import pending_trust
from ampdiff.project.project import Project
from ampdiff.project.settings.location import CONFIG_NAME


def _config_path(project: Project) -> Path:
    if project.config_path is None:
        hint = "Run this in the project, or pass --config PATH."
        raise InputError(f"No {CONFIG_NAME} was found.", hint=hint, code="bad_config")
    return project.config_path


def _rows(grants: list[Grant]) -> tuple[GrantRow, ...]:
    return tuple(GrantRow(table=grant.table, effect=grant.effect, keys=dict(grant.keys)) for grant in grants)


def trust(project: Project, confirm: Callable[[str], bool]) -> Trust:
    path = _config_path(project)
    grants = project.grants()
    if request := pending_trust(project):
        if not confirm(request.question):
            hint = "Nothing was changed. With no terminal to ask at, read the file, then pass --yes."
            raise DeniedError(f"{path} was not trusted.", hint=hint, code="untrusted")
        request.accept()
        grants = request.grants
    return Trust(project=str(path), trusted=True, grants=_rows(grants))


def revoke(project: Project) -> Trust:
    """It works on a broken file too. Idle recorders end, since they would go on sending what was trusted."""
    path = _config_path(project)
    record_trust(path, [])
    grants: list[Grant] = []
    with suppress(InputError):
        grants = project.grants()
    if grants and all(map(is_recorded, grants)):
        raise InputError(f"{path} is your own file, which is always trusted.", hint="Edit it instead.")
    tables = {grant.table for grant in grants}
    holders = [link for link in project.recorders() if f"[meters.{link.name}]" in tables]
    busy = [link.name for link in holders if not link.stop_recorder(even_if_busy=False)]
    return Trust(
        project=str(path),
        trusted=not grants,
        grants=_rows(grants),
        revoked=True,
        caveats=tuple(note("busy_though_untrusted", meter=name) for name in busy),
    )
