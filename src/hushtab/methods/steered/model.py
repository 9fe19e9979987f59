"""The released model: how it is stored, and the additive model that it amounts to.

In a file, a residual histogram is called a `patch`, and the Fourier features are called `waves`.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, takewhile

import numpy as np

from hushtab.arrays import Array, Bools, Floats, Integers, Tensors, stored
from hushtab.errors import InputError
from hushtab.methods.interface import Settings
from hushtab.models import terms
from hushtab.models.additive import AdditiveModel
from hushtab.models.evidence import Evidence
from hushtab.outcomes.interface import Outcome
from hushtab.outcomes.registry import outcome_of
from hushtab.preprocess.binning import Binning, Lookup
from hushtab.preprocess.marginals import histogram_size
from hushtab.privacy.rowwise import FEATURE_UNIT, MAX_FEATURES, snap_weights
from hushtab.tables.layout import Layout, Levels


@dataclass(frozen=True)
class SteeredModel:
    rows: float
    outcome: Outcome
    lookup: Lookup
    pairs: Integers  # [2, pairs]: the features that are multiplied
    weights: Floats  # [features + pairs, width]
    corrections: tuple[terms.Correction, ...] = ()  # the residual histograms, then any Fourier features
    unseen_levels: Mapping[int, Bools] = field(default_factory=dict)  # see `AdditiveModel`
    histograms: tuple[Floats, ...] = field(default=(), kw_only=True)  # see `Model`
    evidence: Evidence | None = None
    holds_public_rows = False

    @property
    def format_version(self) -> int:
        """A reader of version 1 would leave Fourier features out unawares."""
        return 2 if any(isinstance(term, terms.FourierFeatures) for term in self.corrections) else 1

    @property
    def binning(self) -> Binning:
        return self.lookup.binning

    @cached_property
    def additive(self) -> AdditiveModel:
        weights = snap_weights(self.weights)
        every = (*self._terms(weights), *self.corrections)
        evidence = (self.evidence,) if self.evidence else ()
        return AdditiveModel(self.binning, weights[0], every, self.outcome, self.unseen_levels, evidence)

    def probabilities(self, x: Floats) -> Floats:
        return self.outcome.inverse_link(self.additive.raw(x))

    def rowwise_probabilities(self, x: Floats) -> Floats:
        return self.outcome.rowwise_inverse_link(self.additive.raw(x))

    def state(self) -> tuple[Settings, Tensors]:
        tensors: Tensors = {"rows": np.array([self.rows]), "pairs": self.pairs, "weights": self.weights}
        tensors |= {f"unseen/{j}": levels.astype(np.uint8) for j, levels in self.unseen_levels.items()}
        tensors |= {f"histogram/{j}": seen for j, seen in enumerate(self.histograms)}
        tensors |= self.evidence.tensors("evidence", self.lookup.tables) if self.evidence else {}
        tensors |= correction_tensors(self.corrections)
        sizes = sizes_of(len(self.lookup.tables), self.pairs.shape[1], self.corrections)
        return sizes, self.lookup.tensors() | self.outcome.tensors() | tensors

    @classmethod
    def restore(cls, layout: Layout, tensors: Tensors) -> "SteeredModel":
        lookup, pairs = Lookup.restore(layout, tensors), stored(tensors, "pairs", "i8", (2, None))
        outcome, features = outcome_of(layout).restore(tensors), lookup.size + pairs.shape[1]
        if features > MAX_FEATURES or not ((pairs > 0) & (pairs < lookup.size)).all():
            raise InputError("its features are out of range")
        rows = float(stored(tensors, "rows", "f8", (1,))[0])
        weights = stored(tensors, "weights", "f8", (features, outcome.width))
        corrections = tuple(stored_corrections(tensors, lookup.binning, outcome.width))
        unseen = stored_unseen(tensors, layout)
        histograms = tuple(
            stored(tensors, f"histogram/{j}", "f8", (histogram_size(lookup.binning, j), 2))
            for j in range(len(layout.columns) if "histogram/0" in tensors else 0)
        )
        evidence = None
        if "evidence/rows" in tensors:
            evidence = Evidence.restore(tensors, "evidence", lookup.binning, outcome.width, lookup.tables)
        return cls(
            rows, outcome, lookup, pairs, weights, corrections, unseen, evidence, histograms=histograms
        )

    def _terms(self, weights: Floats) -> Iterator[terms.Term]:
        """A column's features and their weights fold into one table, with no rounding."""
        features = [(-1, np.zeros(0, np.int16))]  # each one's column and values, after the constant
        for column, table in enumerate(self.lookup.tables):
            own = weights[len(features) :][: table.shape[1]]
            yield terms.MainEffect((column,), own.T @ table.T / FEATURE_UNIT)
            features += [(column, values) for values in table.T]
        for pair, own in zip(self.pairs.T, weights[len(features) :], strict=True):
            (first, left), (second, right) = features[pair[0]], features[pair[1]]
            yield terms.Product((first, second), (terms.as_factors(left), terms.as_factors(right)), own)


def sizes_of(main_effects: int, products: int, corrections: Sequence[terms.Correction]) -> Settings:
    """For the reader only."""
    fourier = [term for term in corrections if isinstance(term, terms.FourierFeatures)]
    return {
        "main_effects": main_effects,
        "products": products,
        "residual_histograms": len(corrections) - len(fourier),
        "fourier_features": sum(len(term.weights) for term in fourier),
    }


def stored_unseen(tensors: Tensors, layout: Layout) -> dict[int, Bools]:
    return {
        j: stored(tensors, f"unseen/{j}", "u1", (column.count,)) > 0
        for j, column in enumerate(layout.columns)
        if isinstance(column, Levels) and f"unseen/{j}" in tensors
    }


def correction_tensors(corrections: Sequence[terms.Correction]) -> Tensors:
    patches, waves = _patch_names(), _wave_names()
    tensors: Tensors = {}
    for term in corrections:
        name = next(waves if isinstance(term, terms.FourierFeatures) else patches)
        tensors |= {f"{name}/{key}": tensor for key, tensor in _tensors_of(term).items()}
    return tensors


def _patch_names() -> Iterator[str]:
    return (f"patch/{number}" for number in count())


def _wave_names() -> Iterator[str]:
    """Only a pooled model has more than the first."""
    return (f"waves/{number}" if number else "waves" for number in count())


def _tensors_of(term: terms.Correction) -> Tensors:
    tensors: Tensors = {"columns": np.array(term.columns, np.int64)}
    if isinstance(term, terms.FourierFeatures):
        return tensors | {"weights": term.weights} | {f"phases/{j}": t for j, t in enumerate(term.phases)}
    tensors["sums"] = term.sums.reshape(len(term.sums), len(term.grids), term.grids.size)
    tensors["scales"] = np.array([term.noise, term.prior_variance, term.weight])
    return tensors | {f"offsets/{j}": table for j, table in enumerate(term.grids.offsets)}


def stored_corrections(tensors: Tensors, binning: Binning, width: int) -> Iterator[terms.Correction]:
    for name in takewhile(lambda name: f"{name}/sums" in tensors, _patch_names()):
        sums = stored(tensors, f"{name}/sums", "f8", (width + 1, None, None))
        scales = stored(tensors, f"{name}/scales", "f8", (3,))
        (_, grids, size), are_sane = sums.shape, ((scales > 1e-30) & (scales < 1e30)).all()
        if not (0 < grids <= terms.MOST_GRIDS and 0 < size < 2**16 and are_sane):
            raise InputError(f"its {name} is out of range")
        found = terms.Grids(*_stored_tables(tensors, name, "offsets", "u2", grids, binning), size)
        yield terms.ResidualHistogram(found, sums.reshape(width + 1, -1), *scales.tolist())
    for name in takewhile(lambda name: f"{name}/weights" in tensors, _wave_names()):
        weights = stored(tensors, f"{name}/weights", "f8", (None, width))
        size, odd = divmod(len(weights), 2)
        if odd or not 0 < size <= terms.MOST_FREQUENCIES:
            raise InputError("its waves are out of range")
        yield terms.FourierFeatures(*_stored_tables(tensors, name, "phases", "u1", size, binning), weights)


def _stored_tables(
    tensors: Tensors, name: str, key: str, dtype: str, size: int, binning: Binning
) -> tuple[tuple[int, ...], tuple[Array, ...]]:
    """The columns that a stored term reads, and its [bins, size] table for each."""
    columns = stored(tensors, f"{name}/columns", "i8", (None,)).tolist()
    if not columns or columns != sorted(set(columns) & set(range(len(binning.columns)))):
        raise InputError(f"the columns of its {name} are out of range")
    shapes = enumerate((binning.count(column), size) for column in columns)
    return tuple(columns), tuple(stored(tensors, f"{name}/{key}/{j}", dtype, shape) for j, shape in shapes)
