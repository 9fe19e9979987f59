"""What a fit's noisy answers say of each column's true effect, before any shrinkage.

It is a linear measurement. For a column with features T, the mean gradient at the fitted weights w, over the
mean curvature, is T' diag(shares) (true effect - T w), plus the privacy noise and the sample's error.
Intervals and pooling both solve that for the true effect. All of it is post-processing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hushtab.arrays import Floats, Tensors, stored
from hushtab.errors import InputError
from hushtab.preprocess.binning import Binning, Packed
from hushtab.privacy.rowwise import FEATURE_UNIT

_LARGEST = 1e12  # of any stored number, so that products of a few stay finite
_LEAST_NOISE = 1e-20  # which single precision still tells from zero


class ColumnEvidence(NamedTuple):
    table: Packed  # [bins, features]
    shares: Floats  # [bins]: of the rows
    weights: Floats  # [features, width]: the fit's
    gradient: Floats  # [features, width]: what is left there, once the other columns have taken their part
    noise: Floats  # [features, width]: the variance of its error, apart from `Evidence.sampling`


@dataclass(frozen=True)
class Evidence:
    """From one table. Effects are in the model's raw predictions, and centred over any classes."""

    rows: float  # noisy
    intercept: Floats  # [width]
    sampling: Floats  # [width]: the variance that the sample gives the weight of a feature of variance 1
    columns: tuple[ColumnEvidence, ...]

    def noise_ratio(self, column: int) -> float:
        """The variance that the privacy noise gives a column's gradient, over what the sample gives it."""
        seen = self.columns[column]
        table, shares = seen.table / FEATURE_UNIT, seen.shares / seen.shares.sum()
        sampling = (shares @ (table - shares @ table) ** 2).sum() * self.sampling.sum()
        return float(seen.noise.sum() / (sampling + _LEAST_NOISE))

    def scaled(self, factor: float) -> "Evidence":
        """For a model whose raw predictions are `factor` times these."""
        columns = tuple(
            c._replace(weights=factor * c.weights, gradient=factor * c.gradient, noise=factor**2 * c.noise)
            for c in self.columns
        )
        return Evidence(self.rows, factor * self.intercept, factor**2 * self.sampling, columns)

    def tensors(self, name: str, known: Sequence[Packed] = ()) -> Tensors:
        """A table is left out if it is the same as its column's `known` one."""
        tables, shares, *by_feature = zip(*self.columns, strict=True)
        own = {j: table for j, table in enumerate(tables) if not (known and np.array_equal(table, known[j]))}
        features = np.clip(np.nan_to_num([*map(np.vstack, by_feature)]), -_LARGEST, _LARGEST)
        features[2] = features[2].clip(min=_LEAST_NOISE)
        return {
            f"{name}/rows": np.array([self.rows], np.float64),
            f"{name}/overall": np.array([self.intercept, self.sampling]),
            f"{name}/shares": np.concatenate(shares).astype(np.float16),
            f"{name}/features": features.astype(np.float32),
        } | {f"{name}/table/{j}": table for j, table in own.items()}

    @classmethod
    def restore(
        cls, tensors: Tensors, name: str, binning: Binning, width: int, known: Sequence[Packed] = ()
    ) -> "Evidence":
        counts = [binning.count(j) for j in range(len(binning.columns))]
        tables = [
            known[j] if known and key not in tensors else stored(tensors, key, "i2", (count, None))
            for j, count in enumerate(counts)
            for key in [f"{name}/table/{j}"]
        ]
        ends = np.cumsum([table.shape[1] for table in tables])
        rows = float(stored(tensors, f"{name}/rows", "f8", (1,))[0])
        overall = stored(tensors, f"{name}/overall", "f8", (2, width))
        flat = stored(tensors, f"{name}/shares", "f2", (sum(counts),)).astype(np.float64)
        features = stored(tensors, f"{name}/features", "f4", (3, ends[-1], width)).astype(np.float64)
        shares = np.split(flat, np.cumsum(counts)[:-1])
        least = min(rows, overall[1].min(), features[2].min(initial=1), *map(np.sum, shares))
        most = max(rows, np.abs(overall).max(), np.abs(features).max(initial=0))
        if least <= 0 or flat.min() < 0 or most > 2 * _LARGEST:
            raise InputError(f"its {name} is out of range")
        parts = zip(tables, shares, np.split(features, ends[:-1], axis=1), strict=True)
        columns = tuple(ColumnEvidence(table, own, *rest) for table, own, rest in parts)
        return cls(rows, overall[0], overall[1], columns)

    def as_stored(self, binning: Binning) -> "Evidence":
        """Rounded as a file rounds it, so that a model gives the same intervals before and after saving."""
        return self.restore(self.tensors(""), "", binning, len(self.intercept))
