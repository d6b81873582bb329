"""The one rule for whether two sessions may be judged against each other."""

from ampdiff.core.notes import Amount, Note, note
from ampdiff.core.rails import share_voltage
from ampdiff.store.sessions import Session


def mode_of(session: Session) -> str | None:
    return session.manifest.provenance.get("mode")


def is_comparable(one: Session, other: Session) -> bool:
    return why_incomparable(one, other) is None


def why_incomparable(earlier: Session, later: Session) -> Note | None:
    """They need the same mode, rails, meters and voltage. What a file does not state is not held against it."""
    if mode_of(earlier) != mode_of(later):
        return note("other_mode", before=mode_of(earlier) or "unknown", after=mode_of(later) or "unknown")
    before, after = (
        {n: s for n, s in each.streams.items() if s.stats(s.quantity)} for each in (earlier, later)
    )
    is_imported = [bool(each.manifest.source) for each in (earlier, later)]
    if any(is_imported) and len(before) == len(after) == 1:
        # A file's one rail need not be named as the bench's is.
        before = dict(zip(after, before.values(), strict=True))
    if missing := sorted(before.keys() - after.keys()):
        return note("rail_is_missing", meters=tuple(missing))
    if added := sorted(after.keys() - before.keys()):
        return note("rail_is_new", meters=tuple(added))
    for name, old in before.items():
        new = after[name]
        meters = [(each.info.model, each.info.details.get("serial")) for each in (old, new)]
        if is_imported[0] == is_imported[1] and meters[0] != meters[1]:
            return note("other_meter", meter=name)
        volts = [stats.mean for each in (old, new) if (stats := each.stats("voltage_v"))]
        if volts and not old.info.mains and not share_voltage(volts):
            return note("other_voltage", before=Amount(volts[0], "V"), after=Amount(volts[-1], "V"))
    return None
