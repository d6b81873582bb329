"""Renaming, marking and deleting sessions that are over."""

import time
from collections.abc import Sequence
from dataclasses import replace

from ampdiff.answers.sessions import Deleted, Mark, Renamed
from ampdiff.core.blocks import Marker
from ampdiff.core.errors import DeniedError, InputError
from ampdiff.core.units import format_duration
from ampdiff.project.context import Context
from ampdiff.project.names import check_label, check_name
from ampdiff.project.pins import baselines
from ampdiff.project.sessions import refuse_recording, stored_session
from ampdiff.project.windows import moment_in
from ampdiff.store.sessions import Session


def _sound_session(context: Context, reference: str) -> Session:
    session = stored_session(context, reference)
    if session.damage:
        hint = "Export what can be read of it, and import that."
        raise InputError(f"{session.label} is damaged: {session.damage}.", hint=hint, code="damaged_session")
    return session


def rename_session(context: Context, reference: str, name: str) -> Renamed:
    check_name(name)
    session = _sound_session(context, reference)
    replace(session.manifest, name=name).save(session.folder)
    return Renamed(session=session.id, name=name)


def mark_afterwards(context: Context, reference: str | None, label: str, at: str | None) -> Mark:
    check_label(label)
    if reference is None or at is None:
        hint = "Give both the session and the time in it, such as 12.5s; or neither, to mark this moment."
        raise InputError("A past moment needs a session and a time.", hint=hint, code="bad_arguments")
    session = _sound_session(context, reference)
    refuse_recording(session)
    time_s = moment_in(session, at)
    if time_s > session.end_s:
        message = f"{at} is not inside {session.label}, which lasts {format_duration(session.duration_s)}."
        raise InputError(message, hint="Give a time from its start.")
    for stream in session.streams.values():
        stream.add_marker(Marker(time_s, label.encode(errors="replace").decode()))
    return Mark(session=session.id, label=label, time_s=time_s, times_s={session.id: time_s})


def delete_sessions(context: Context, references: Sequence[str], older_than_s: float | None) -> Deleted:
    """Nothing is deleted unless all that are named can be."""
    if bool(references) == (older_than_s is not None):
        hint = "Name one or more sessions, or give --older-than with an age such as 30d."
        raise InputError("It is not clear what to delete.", hint=hint, code="bad_arguments")
    store = context.project.store
    pinned = {session.id for session in baselines(context.project)}
    spared: list[Session] = []
    if older_than_s is None:
        doomed = list(
            {each.id: each for each in (stored_session(context, name) for name in references)}.values()
        )
        for session in doomed:
            refuse_recording(session)
            if session.id in pinned:
                _confirm_baseline(context, session)
    else:
        old = [each for each in store.every() if each.manifest.created_at < time.time() - older_than_s]
        spared = [each for each in old if each.id in pinned or each.is_recording()]
        doomed = [each for each in old if each not in spared]
    freed_bytes = sum(session.size_bytes() for session in doomed)
    for session in doomed:
        store.delete(session)
    return Deleted(
        session=doomed[0].id if doomed else None,
        sessions=tuple(session.id for session in doomed),
        spared=tuple(session.id for session in spared),
        freed_bytes=freed_bytes,
        names=tuple(None if session.damage else session.label for session in doomed),
    )


def _confirm_baseline(context: Context, session: Session) -> None:
    question = (
        f"{session.label} is a baseline. Without it, `check` cannot pass until you pin another. Delete it?"
    )
    if not context.caller.confirm(question):
        hint = "Nothing was deleted. Pin another first, with `ampdiff baseline SESSION`."
        raise DeniedError(f"{session.label} is a baseline.", hint=hint, code="is_baseline")
