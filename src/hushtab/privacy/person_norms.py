"""The sums from which persons' clip is chosen: how long their means are, and how many rows they have."""

from dataclasses import dataclass

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.privacy.clipped_sum import OUTER_BOUND, VECTOR_BOUND, part_sums
from hushtab.privacy.clipping import squared_norms, to_integers
from hushtab.privacy.parts import Parts
from hushtab.privacy.queries import OuterSum, Rows, SparseSum, VectorSum

_HALVINGS = np.arange(1, 9)  # of the squared norm
NORM_EDGES = 0.5 ** (_HALVINGS / 2)  # each bin's least norm, over the rows' bound


@dataclass(frozen=True)
class PersonNorms(SparseSum):
    """Counts persons by the norm of their mean in `query`, longest first. The shortest are not counted.

    Bound: a row adds at most 1 to one bin, which its own person's rows choose. The norm is exact.
    """

    query: OuterSum  # its bound is the rows'
    bound = 1.0
    shape = (len(NORM_EDGES),)

    def entries(self, rows: Rows) -> tuple[Integers, Floats]:
        parts = rows.parts or Parts.of_single_rows(len(rows))
        sums = part_sums(self.query, rows, parts, self.query.bound)
        means = to_integers(sums / (OUTER_BOUND // VECTOR_BOUND * parts.sizes)[:, None])
        bins = (squared_norms(means)[:, None] < VECTOR_BOUND**2 >> _HALVINGS).sum(axis=1)[parts.of_row, None]
        return np.minimum(bins, len(NORM_EDGES) - 1), (bins < len(NORM_EDGES)) * 1.0


@dataclass(frozen=True)
class InverseSizes(VectorSum):
    """Each person adds 1 / m, for their m rows. Bound: that is at most 1."""

    bound = 1.0
    shape = (1,)

    def vectors(self, rows: Rows) -> Floats:
        parts = rows.parts or Parts.of_single_rows(len(rows))
        return 1 / parts.unit_sizes[parts.of_row, None]
