"""Fits a series with level pieces: a Potts model, solved exactly by optimal partitioning (Jackson et al., 2005)."""

import numpy as np

from ampdiff.core.blocks import Floats


def partition(values: Floats, penalty: float, shortest: int = 1) -> list[int]:
    """Give the cuts, with both ends, that minimise the sum of squares plus `penalty` for each piece."""
    count = len(values)
    sums = np.append(0.0, np.cumsum(values))
    lengths = np.arange(count, 0, -1)
    best = np.append(0.0, np.full(count, np.inf))
    previous = np.zeros(count + 1, int)
    for stop in range(min(shortest, count), count + 1):
        starts = slice(max(stop - shortest + 1, 1))
        costs = best[starts] - (sums[stop] - sums[starts]) ** 2 / lengths[count - stop :][starts]
        previous[stop] = costs.argmin()
        best[stop] = costs[previous[stop]] + penalty
    cuts = [count]
    while cuts[-1]:
        cuts.append(int(previous[cuts[-1]]))
    return cuts[::-1]
