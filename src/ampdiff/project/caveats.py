"""What every answer about a meter must admit."""

from ampdiff.core.meter import MeterInfo


def output_notice(name: str, output: str | None) -> str:
    """Goes first in a summary: a board with no power reads as a superb sleep current."""
    if output == "off":
        return f"{name}'s output is off, so the target may be unpowered. "
    return (
        f"{name}'s output state is unknown, so the target may be unpowered. " if output == "unknown" else ""
    )


def labelled(name: str, info: MeterInfo) -> str:
    return f"{name} (simulated)" if info.simulated else name
