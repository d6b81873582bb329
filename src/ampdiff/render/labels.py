"""Labels that the plots and the dashboard share."""

from ampdiff.analysis.activity import Activity
from ampdiff.core.meter import UNITS, Quantity
from ampdiff.core.notes import Amount
from ampdiff.text.topics.analysis import activity_label


def lane_label(activity: Activity, quantity: Quantity) -> str:
    level = Amount(activity.level, UNITS[quantity])
    return activity_label(level, activity.duration_s, activity.period_s, regular=activity.regular)


def short(text: str, length: int) -> str:
    clean = "".join(character if character.isprintable() else " " for character in text[: length + 1])
    return clean if len(clean) <= length else clean[: length - 1] + "…"
