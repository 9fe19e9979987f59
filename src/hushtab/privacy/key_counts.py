"""Key counts with a threshold: which labels or levels are common enough to be named.

Bound: one row of each unit speaks, and names at most one key in each of m columns. So adding a unit adds 1
to at most m counts. Keys counted fewer than twice are set aside unseen. For keys that are candidates with
or without the unit, this is the Gaussian mechanism at sensitivity sqrt(m). At most m keys become candidates
because of the unit, each with a count of exactly 2, and the threshold lets each of those out with
probability at most extra_delta / m (Wilkins, Kifer, Zhang and Karrer 2022).
"""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import ndtri

from hushtab.privacy import noise
from hushtab.privacy.curator import Grant, Mechanism
from hushtab.privacy.rows.blocks import OpenBlock
from hushtab.privacy.rows.sources import RowSource

_LEAST_COUNT = 2  # so what one unit alone holds is never named, at any epsilon
_UNIT = 2**20


@dataclass(frozen=True)
class CommonKeys:
    counts: dict[str, dict[str, float]]  # by column: noisy counts, by key in sorted order
    sigma: float
    threshold: float


@dataclass(frozen=True)
class KeyCounts(Mechanism[CommonKeys]):
    columns: tuple[str, ...]
    as_written: bool = False  # keys keep their letter case, as class labels should
    of_units: bool = False  # a cell's key is its unit of measurement: "kg" for "70 kg"
    stage = "discovery"

    def run(self, source: RowSource, grant: Grant) -> CommonKeys:
        if not grant.extra_delta > 0:
            raise ValueError("Key counts cost extra delta, and the guarantee allows none.")
        (scale, threshold), found = self._scale_and_threshold(grant), {}
        for column, exact in zip(self.columns, self.exact_counts(source), strict=True):
            noisy = noise.add_noise(np.array(list(exact.values()), np.int64) * _UNIT, scale)
            found[column] = {
                key: n / _UNIT for key, n in zip(exact, noisy.tolist(), strict=True) if n > threshold
            }
        return CommonKeys(found, scale / _UNIT, threshold / _UNIT)

    def threshold(self, grant: Grant) -> float:
        """The count at which a key is as likely to be named as not."""
        return self._scale_and_threshold(grant)[1] / _UNIT

    def _scale_and_threshold(self, grant: Grant) -> tuple[float, float]:
        scale = noise.noise_scale(math.sqrt(len(self.columns)) * _UNIT, grant.mu)
        # A discrete Gaussian's tail from t is at most the continuous one's from t - 1
        # (Canonne, Kamath and Steinke 2020, Proposition 25).
        margin = -float(ndtri(grant.extra_delta / len(self.columns))) * scale * (1 + 1e-9) + 2
        return scale, _LEAST_COUNT * _UNIT + margin

    def exact_counts(self, source: RowSource) -> list[dict[str, int]]:
        """Each column's candidates, sorted, since the order of first appearance is private. Before noise."""
        by_column = list(zip(*source.gather(self._count), strict=True)) or [()] * len(self.columns)
        return [_candidates(list(parts)) for parts in by_column]

    def _count(self, rows: OpenBlock) -> list[pa.StructArray]:
        speaks, counted = pa.array(rows.units["speaks"]), []
        for column in self.columns:
            keys = rows.cells.units(column) if self.of_units else rows.cells.keys(column)
            spelt = pc.utf8_trim_whitespace(rows.cells.texts(column)) if self.as_written else keys
            counted.append(pc.value_counts(spelt.filter(pc.and_(speaks, keys.is_valid()))))
        return counted


def _candidates(parts: list[pa.StructArray]) -> dict[str, int]:
    if not parts:
        return {}
    totals = (
        pa.Table.from_struct_array(pa.chunked_array(parts)).group_by("values").aggregate([("counts", "sum")])
    )
    common = totals.filter(pc.field("counts_sum") >= _LEAST_COUNT).sort_by("values")
    return dict(zip(common["values"].to_pylist(), common["counts_sum"].to_pylist(), strict=True))
