"""Labels that the plots and the dashboard share."""

from ampdiff.analysis.activity import Activity
from ampdiff.core.meter import UNITS, Quantity
from ampdiff.core.notes import Amount
from ampdiff.text.topics.analysis import activity_label


def lane_label(activity: Activity, quantity: Quantity) -> str:
    peak = Amount(activity.peak, UNITS[quantity])
    return activity_label(peak, activity.duration_s, activity.period_s, regular=activity.regular)
