"""The sums from which persons' clip is chosen: how long their means are, and how many rows they have."""

from dataclasses import dataclass

import numpy as np

from hushtab.arrays import Floats
from hushtab.privacy.clipped_sum import OUTER_BOUND, VECTOR_BOUND, part_sums
from hushtab.privacy.clipping import squared_norms, to_integers
from hushtab.privacy.parts import Parts
from hushtab.privacy.queries import OuterSum, Rows, VectorSum

# Two bands lie below the clip, and one above it. A wider one sees further, and is noisier.
BAND_EDGES = np.array([0, 0.5, 1, 2.5])  # in clips
BAND_SCALES, BAND_CENTRES = np.array([0.7, 0.7, 1]), np.array([0.5, 0.5, 0])


@dataclass(frozen=True)
class PersonNorms(VectorSum):
    """How much of each band the norm of a person's mean in `query` fills, centred and scaled.

    The bands are in units of a clip, so the noise shrinks with it.

    Bound: each is filled from 0 to 1, so the entries lie within 0.35, 0.35 and 1 of zero. A row's follow from
    its own person's rows alone: the squared norm is exact, and each later step takes one number.
    """

    query: OuterSum  # its bound is the rows'
    clip: float  # over that bound
    bound = 1.25**0.5
    shape = (len(BAND_SCALES),)

    def vectors(self, rows: Rows) -> Floats:
        parts = rows.parts or Parts.of_single_rows(len(rows))
        sums = part_sums(self.query, rows, parts, self.query.bound)
        means = to_integers(sums / (OUTER_BOUND // VECTOR_BOUND * parts.sizes)[:, None])
        norms = np.sqrt(squared_norms(means)) / (VECTOR_BOUND * self.clip)
        filled = ((norms[:, None] - BAND_EDGES[:-1]) / np.diff(BAND_EDGES)).clip(0, 1)
        return np.asarray((filled - BAND_CENTRES) * BAND_SCALES)[parts.of_row]


@dataclass(frozen=True)
class InverseSizes(VectorSum):
    """Each person adds 1 / m - 1/2, for their m rows. Bound: that lies within 1/2 of 0."""

    bound = 0.5
    shape = (1,)

    def vectors(self, rows: Rows) -> Floats:
        parts = rows.parts or Parts.of_single_rows(len(rows))
        return 1 / parts.unit_sizes[parts.of_row, None] - 0.5
