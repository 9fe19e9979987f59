"""The released model: lookup tables, products of pairs of features and their weights; patches and waves."""

from dataclasses import dataclass
from itertools import count, takewhile
from typing import NamedTuple

import numpy as np

from hushtab.arrays import Floats, Integers, stored
from hushtab.errors import InputError
from hushtab.methods.interface import Settings, Tensors
from hushtab.methods.steered.patches import MOST_GRIDS, Patch
from hushtab.methods.steered.terms import with_products
from hushtab.methods.steered.waves import MOST_WAVES, Waves
from hushtab.preprocess.lookup import Lookup
from hushtab.privacy.rowwise import FEATURE_UNIT, MAX_FEATURES, RowVectors, snap, softmax
from hushtab.tables.layout import Layout

_VALUES_PER_BATCH = 2**19


class Contributions(NamedTuple):
    """For each row, `base` plus the sum of `effects` over the parts is the logits."""

    parts: list[tuple[int, ...]]  # the columns that each part looks at: first every column alone, in order
    base: Floats  # [classes]
    effects: Floats  # [rows, parts, classes]


@dataclass(frozen=True)
class SteeredModel:
    rows: float
    class_shares: Floats  # [classes], noisy
    lookup: Lookup
    pairs: Integers  # [2, pairs]
    weights: Floats  # [features + pairs, classes]
    patches: tuple[Patch, ...] = ()
    waves: Waves | None = None

    @property
    def format_version(self) -> int:
        """The earliest that holds this model. A reader of version 1 would leave the waves out unawares."""
        return 2 if self.waves else 1

    def logits(self, x: Floats) -> Floats:
        """[rows, classes]. Exact, so a row's do not depend on the other rows."""
        batch = max(_VALUES_PER_BATCH // max(len(self.weights), MOST_GRIDS, MOST_WAVES), 1)
        parts = [self._logits(x[start : start + batch]) for start in range(0, max(len(x), 1), batch)]
        return np.concatenate(parts, axis=1).T

    def probabilities(self, x: Floats) -> Floats:
        logits = self.logits(x)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def rowwise_probabilities(self, x: Floats) -> Floats:
        """Rounded a little, and free of the other rows to the last bit: for use behind a curator."""
        return np.asarray(softmax(self.logits(x).T).T)

    def contributions(self, x: Floats) -> Contributions:
        widths = [table.shape[1] for table in self.lookup.tables]
        column_of = np.repeat(np.arange(-1, len(widths)), [1, *widths]).tolist()
        looks_at = [(column,) for column in column_of[1:]]
        looks_at += [tuple(sorted({column_of[a], column_of[b]})) for a, b in self.pairs.T]
        patched = [correction.columns for correction in self._corrections]
        parts = list(dict.fromkeys([*((column,) for column in range(len(widths))), *looks_at, *patched]))
        place = {part: index for index, part in enumerate(parts)}
        slots = self.lookup.binning.of(x)
        terms = with_products(self.lookup.packed(slots), self.pairs) / FEATURE_UNIT
        weights = snap(self.weights, 2**16)
        effects = np.zeros((len(x), len(parts), weights.shape[1]))
        for term, part in enumerate(looks_at, 1):
            effects[:, place[part]] += terms[:, term, None] * weights[term]
        for correction in self._corrections:
            effects[:, place[correction.columns]] += correction.shifts(slots).T
        return Contributions(parts, weights[0], effects)

    def state(self) -> tuple[Settings, Tensors]:
        own = {"rows": np.array([self.rows]), "class_shares": self.class_shares, "pairs": self.pairs}
        for number, patch in enumerate(self.patches):
            own |= patch.tensors(f"patch/{number}")
        if self.waves:
            own |= self.waves.tensors()
        return {}, self.lookup.tensors() | own | {"weights": self.weights}

    @classmethod
    def restore(cls, layout: Layout, tensors: Tensors) -> "SteeredModel":
        lookup, pairs = Lookup.restore(layout, tensors), stored(tensors, "pairs", "i8", (2, None))
        terms = lookup.size + pairs.shape[1]
        if terms > MAX_FEATURES or not ((pairs > 0) & (pairs < lookup.size)).all():
            raise InputError("its features are out of range")
        patches = takewhile(lambda name: f"{name}/sums" in tensors, (f"patch/{number}" for number in count()))
        return cls(
            float(stored(tensors, "rows", "f8", (1,))[0]),
            stored(tensors, "class_shares", "f8", (layout.classes,)),
            lookup,
            pairs,
            stored(tensors, "weights", "f8", (terms, layout.classes)),
            tuple(Patch.restore(name, tensors, lookup.binning, layout.classes) for name in patches),
            Waves.restore(tensors, lookup.binning, layout.classes) if "waves/weights" in tensors else None,
        )

    def _logits(self, x: Floats) -> Floats:
        slots = self.lookup.binning.of(x)
        logits = RowVectors(with_products(self.lookup.packed(slots), self.pairs)).times(self.weights)
        return np.asarray(sum((part.shifts(slots) for part in self._corrections), logits))

    @property
    def _corrections(self) -> list[Patch | Waves]:
        return [*self.patches, *([self.waves] if self.waves else [])]
