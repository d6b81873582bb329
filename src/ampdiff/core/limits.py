"""Limits that both a declaration and its operation state."""

#: A verdict's defaults: the least change that is better or worse, and the most that is still the same.
MIN_EFFECT_PERCENT = 2.0
TOLERANCE_PERCENT = 5.0
#: More traces than this cannot be told apart in one picture.
MOST_PLOTTED = 6
#: An experiment's rounds. With overtime, this many already takes hours.
MOST_REPEATS = 30


#: Of a mark.
LONGEST_LABEL = 200
#: Sessions, commits or jobs in one list.
MOST_LISTED = 100_000
