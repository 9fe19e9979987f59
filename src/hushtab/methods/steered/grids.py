"""Lays out the grids of patches, from the noisy histograms alone."""

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.methods.steered.patches import Grids
from hushtab.preprocess.basis import Basis
from hushtab.preprocess.binning import RANK_BINS
from hushtab.preprocess.marginals import KNOT_OF_BIN, KNOTS


def product_grid(basis: Basis, columns: tuple[int, ...], bins: int) -> Grids:
    """One grid with a cell for each combination of the columns' bins."""
    offsets, size = [], 1
    for column in columns:
        bin_of_slot = _even_bins(basis, column, bins)
        offsets.append((bin_of_slot[:, None] * size).astype(np.uint16))
        size *= int(bin_of_slot.max()) + 1
    return Grids(columns, tuple(offsets), size)


def _even_bins(basis: Basis, column: int, bins: int) -> Integers:
    marginal = basis.marginals[column]
    if basis.lookup.binning.is_number(column):
        return np.append(np.arange(RANK_BINS) * bins // RANK_BINS, bins if marginal.missing else bins // 2)
    return np.minimum(np.argsort(np.argsort(-marginal.shares)), 2 * bins - 1)  # rare levels share the last


def column_chances(strength: Floats, most: int, power: float) -> Floats:
    """For drawing among the `most` strongest columns."""
    chances = np.zeros(len(strength))
    strongest = np.argsort(-strength)[:most]
    chances[strongest] = (strength[strongest] + 0.045 * strength.max() + 1e-9) ** power
    return np.asarray(chances / chances.sum())


def random_grids(
    basis: Basis, chances: Floats, count: int, depth: int, size: int, rng: np.random.Generator
) -> Grids:
    """Grids that each halve the rows `depth` times, along columns drawn by chance.

    Cells are hashed into `size`, a power of two so that offsets may wrap round in 16 bits.
    """
    halvings = rng.multinomial(depth, chances, count)  # [grids, columns]
    columns = tuple(np.flatnonzero(halvings.any(axis=0)).tolist())
    offsets = []
    for column in columns:
        cut = _shifted_bins if basis.lookup.binning.is_number(column) else _shuffled_bins
        bins = cut(basis, column, 2 ** np.minimum(halvings[:, column], 7), rng)  # [slots, grids]
        hashes = rng.integers(size, size=(bins.max() + 1, count), dtype=np.uint16)
        offsets.append(np.take_along_axis(hashes, bins, axis=0))
    return Grids(columns, tuple(offsets), size)


def ranks(basis: Basis, column: int) -> Floats:
    """Each slot's rank in its numeric column, from 0 to 1, by the noisy histogram."""
    density = basis.marginals[column].given * np.r_[2, np.ones(KNOTS - 2), 2]
    below = np.cumsum(np.interp(KNOT_OF_BIN, np.arange(KNOTS), density + 0.25 / KNOTS))
    return np.asarray(below / below[-1])


def _shifted_bins(basis: Basis, column: int, parts: Integers, rng: np.random.Generator) -> Integers:
    """Bins of about equal rank, from a random start. Missing values have their own."""
    bins = (ranks(basis, column)[:, None] * (parts - 1) * 0.85 + rng.random(len(parts))).astype(np.int64)
    return np.vstack([bins, (parts > 1) * (parts + 1)])


def _shuffled_bins(basis: Basis, column: int, parts: Integers, rng: np.random.Generator) -> Integers:
    """Levels dealt out in turn, roughly from the commonest down."""
    shares = basis.marginals[column].shares[:, None]
    order = np.argsort(-shares * rng.uniform(0.2, 1, (len(shares), len(parts))), axis=0)
    return np.asarray(np.argsort(order, axis=0) % parts)
