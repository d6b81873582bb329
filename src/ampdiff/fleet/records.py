"""The row that describes one rail of a session."""

import hashlib
import socket
from pathlib import Path

from ampdiff.analysis.explain import explain
from ampdiff.analysis.explanation import Explanation
from ampdiff.analysis.fitness import why_unfit
from ampdiff.core.meter import Quantity
from ampdiff.core.rails import top_rails
from ampdiff.findings.figures import sleep_current_a
from ampdiff.findings.totals import total_quantity
from ampdiff.fleet import details
from ampdiff.fleet.clickhouse import Row
from ampdiff.fleet.stored import FORMAT
from ampdiff.project.settings.fleet import FleetSettings
from ampdiff.store.sessions import Session
from ampdiff.store.stream import Stream
from ampdiff.text.notes import say

_YEAR_2000, _YEAR_2100 = 946_684_800, 4_102_444_800


def stream_key(session: Session, meter: str) -> int:
    """Ids alone collide where hundreds of benches start in one second. Nothing here changes with a rename."""
    identity = f"{session.id} {session.manifest.created_at!r} {meter}"
    return int.from_bytes(hashlib.sha256(identity.encode()).digest()[:8])


def time_zero(session: Session) -> int:
    """A file with no believable date is placed so that it ends when it was imported."""
    started_at = session.manifest.started_at
    if started_at is not None and _YEAR_2000 < started_at < _YEAR_2100:
        return round(started_at)
    before_s = session.duration_s if session.manifest.source else 0.0
    return max(round(session.manifest.created_at - before_s), 0)


def labels(settings: FleetSettings, root: Path, session: Session | None = None) -> dict[str, str]:
    """The bench, and the board and batch as the session noted them, or else as they are configured now."""
    bench = settings.bench or f"{socket.gethostname()}/{root.name}"
    noted = session.manifest.provenance if session else {}
    known = noted if "board" in noted or "batch" in noted else settings.labels
    return {"bench": bench, "board": str(known.get("board", bench)), "batch": str(known.get("batch", ""))}


def setup(session: Session, meter: str) -> Row:
    """What two rails must share to be compared."""
    info, mode = session.streams[meter].info, session.manifest.provenance.get("mode")
    return {
        "meter": meter,
        "model": info.model,
        "serial": str(info.details.get("serial") or ""),
        "mode": mode or "",
    }


def record(session: Session, meter: str) -> Row:
    """Provenance and figures so far. Once the session has ended, its long-run results too."""
    manifest, stream = session.manifest, session.streams[meter]
    explanations = {} if session.state == "recording" else _explanations(session, stream)
    current, power, volts = (stream.stats(quantity) for quantity in ("current_a", "power_w", "voltage_v"))
    own = explanations.get(stream.quantity)
    in_amperes = explanations.get("current_a")
    unfit = own.unfit if own else why_unfit(stream, stream.quantity, flat=False)
    mean_w = power.mean if power else None
    if own and power and stream.stats(own.quantity).mean:
        mean_w = power.mean * own.mean.value / stream.stats(own.quantity).mean
    return {
        "stream": stream_key(session, meter),
        "session": session.id,
        "name": manifest.name or "",
        "state": "recording" if session.state == "recording" else stream.state,
        **setup(session, meter),
        "driver": next(rail.driver or "" for rail in manifest.rails if rail.name == meter),
        "simulated": int(stream.info.simulated),
        "mains": int(stream.info.mains),
        "imported": int(manifest.source is not None),
        "started_at": time_zero(session),
        "created_at": manifest.created_at,
        "duration_s": stream.duration_s,
        "coverage": stream.coverage,
        "git_commit": manifest.provenance.get("commit") or "",
        "dirty": int(bool(manifest.provenance.get("dirty"))),
        "purpose": manifest.provenance.get("purpose") or "",
        "doubt": say(unfit) if unfit else "",
        "charge_c": current.integral if current else None,
        "energy_j": power.integral if power else None,
        "voltage_v": volts.mean if volts else None,
        "mean_current_a": in_amperes.mean.value if in_amperes else current.mean if current else None,
        "mean_power_w": mean_w,
        "sleep_current_a": sleep_current_a(in_amperes),
        "resolution_a": stream.info.resolution_a,
        "resolution_w": stream.info.resolution_w,
        "details_format": FORMAT,
        "details": details.pack(manifest, meter, stream, explanations),
    }


def _explanations(session: Session, stream: Stream) -> dict[Quantity, Explanation]:
    """In the rail's own quantity, and in that in which the session's rails add up."""
    top = top_rails(session.streams, {rail.name: rail.fed_by for rail in session.manifest.rails})
    quantities = dict.fromkeys([stream.quantity, total_quantity([session.streams[name] for name in top])])
    return {quantity: explain(stream, quantity) for quantity in quantities if stream.stats(quantity)}
