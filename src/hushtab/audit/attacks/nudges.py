"""Queries near a row, made by moving it towards other rows that the attacker holds."""

import numpy as np

from hushtab.arrays import Floats
from hushtab.tables.layout import Layout, Range


def swap_cells(x: Floats, donors: Floats, share: float, random: np.random.Generator) -> Floats:
    """Gives each row about `share` of a random donor's cells, and at least one."""
    draws = random.random(x.shape)
    swapped = (draws < share) | (draws == draws.min(axis=1, keepdims=True))
    return np.where(swapped, donors[random.integers(len(donors), size=len(x))], x)


def nudge(x: Floats, donors: Floats, layout: Layout, share: float, random: np.random.Generator) -> Floats:
    """Moves each row towards a random donor."""
    return towards(x, donors[random.integers(len(donors), size=len(x))], layout, share, random)


def towards(x: Floats, donor: Floats, layout: Layout, share: float, random: np.random.Generator) -> Floats:
    """Moves numbers `share` of the way to the same row of `donor`, and swaps categories with that chance."""
    is_number = np.array([isinstance(column, Range) for column in layout.columns])
    moved = np.where(np.isnan(donor), x, (1 - share) * x + share * donor)
    return np.where(is_number, moved, np.where(random.random(x.shape) < share, donor, x))
