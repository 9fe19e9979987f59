"""Harrell's concordance, exactly: for rows that are public, or whose score is not to be shared."""

import numpy as np

from hushtab.arrays import Floats, Integers


def concordance(y: Floats, scores: Floats) -> float:
    """Of the pairs in which one row surely had the event first, the share in which it scores higher.

    `y` is [rows, 2]: times and events. Tied scores count a half. NaN if there is no such pair.
    """
    # At one time, the events come before the censoring. Rows that tie in this order are never compared.
    order, right, pairs = _ranks(2 * _ranks(y[:, 0]) - y[:, 1]), 0.0, 0.0
    ranks, is_event = _ranks(scores), y[:, 1] > 0
    for bit in range(int(order.max(initial=0)).bit_length()):  # each pair differs first at one bit
        keys, is_later = (order >> (bit + 1)) * (len(y) + 1), (order >> bit) % 2 == 1
        later, earlier = np.sort((keys + ranks)[is_later]), is_event & ~is_later
        start, end = (np.searchsorted(later, keys[earlier] + step) for step in (0, len(y) + 1))
        below, up_to = (np.searchsorted(later, (keys + ranks)[earlier] + step) for step in (0, 1))
        right, pairs = right + ((below + up_to) / 2 - start).sum(), pairs + (end - start).sum()
    return float(right / pairs) if pairs else np.nan


def _ranks(values: Floats | Integers) -> Integers:
    return np.asarray(np.unique(values, return_inverse=True)[1], np.int64)
