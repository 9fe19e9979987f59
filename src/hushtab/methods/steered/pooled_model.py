"""A model pooled from several sites' own. It has no features in common, so it is stored as its terms."""

from dataclasses import dataclass
from itertools import count, takewhile

import numpy as np

from hushtab.arrays import Floats, Tensors, stored
from hushtab.errors import InputError
from hushtab.methods.interface import Settings
from hushtab.methods.steered.model import correction_tensors, sizes_of, stored_corrections, stored_unseen
from hushtab.models import terms
from hushtab.models.additive import AdditiveModel
from hushtab.models.evidence import Evidence
from hushtab.outcomes.interface import Outcome
from hushtab.outcomes.registry import outcome_of
from hushtab.preprocess.binning import Binning
from hushtab.privacy.rowwise import MAX_FEATURES, snap_weights
from hushtab.tables.layout import Layout

MARK = "pooled/intercept"  # a tensor that no other model has


@dataclass(frozen=True)
class PooledModel:
    rows: float
    additive: AdditiveModel
    format_version, histograms, holds_public_rows = 4, (), False

    @property
    def outcome(self) -> Outcome:
        return self.additive.outcome

    @property
    def binning(self) -> Binning:
        return self.additive.binning

    def probabilities(self, x: Floats) -> Floats:
        return self.outcome.inverse_link(self.additive.raw(x))

    def rowwise_probabilities(self, x: Floats) -> Floats:
        return self.outcome.rowwise_inverse_link(self.additive.raw(x))

    def state(self) -> tuple[Settings, Tensors]:
        model = self.additive
        mains = [term.values for term in model.terms if isinstance(term, terms.MainEffect)]
        products = [term for term in model.terms if isinstance(term, terms.Product)]
        corrections = [term for term in model.terms if isinstance(term, terms.Correction)]
        factors = [np.zeros(0, np.int32)] + [factor for term in products for factor in term.factors]
        tensors: Tensors = {
            "rows": np.array([self.rows]),
            MARK: model.intercept,
            "pooled/main": np.hstack(mains).astype(np.float32),  # which holds a snapped weight exactly
            "pooled/pairs": np.array([term.columns for term in products], np.int64).reshape(-1, 2),
            "pooled/factors": np.concatenate(factors).astype(np.int16),
            "pooled/weights": np.reshape([term.weights for term in products], (-1, self.outcome.width)),
        }
        tensors |= {f"edges/{j}": c for j, c in enumerate(self.binning.columns) if not isinstance(c, int)}
        tensors |= {f"unseen/{j}": levels.astype(np.uint8) for j, levels in model.unseen_levels.items()}
        for number, evidence in enumerate(model.evidence):
            tensors |= evidence.tensors(f"evidence/{number}")
        sizes = sizes_of(len(mains), len(products), corrections)
        return sizes, tensors | correction_tensors(corrections) | self.outcome.tensors()

    @classmethod
    def restore(cls, layout: Layout, tensors: Tensors) -> "PooledModel":
        binning = Binning.over(layout, lambda j: stored(tensors, f"edges/{j}", "f8", (None,)))
        outcome, columns = outcome_of(layout).restore(tensors), range(len(layout.columns))
        width, counts = outcome.width, np.array([binning.count(j) for j in columns])
        values = snap_weights(stored(tensors, "pooled/main", "f4", (width, counts.sum())).astype(np.float64))
        mains = [
            terms.MainEffect((j,), own) for j, own in enumerate(np.hsplit(values, np.cumsum(counts)[:-1]))
        ]
        pairs = stored(tensors, "pooled/pairs", "i8", (None, 2))
        if len(pairs) > MAX_FEATURES or not np.isin(pairs, columns).all():
            raise InputError("its products are out of range")
        flat = terms.as_factors(stored(tensors, "pooled/factors", "i2", (counts[pairs].sum(),)))
        factors = iter(np.split(flat, np.cumsum(counts[pairs])))
        weights = snap_weights(stored(tensors, "pooled/weights", "f8", (len(pairs), width)))
        products = [
            terms.Product((first, second), (next(factors), next(factors)), own)
            for (first, second), own in zip(pairs.tolist(), weights, strict=True)
        ]
        names = takewhile(lambda name: f"{name}/rows" in tensors, (f"evidence/{k}" for k in count()))
        additive = AdditiveModel(
            binning,
            snap_weights(stored(tensors, MARK, "f8", (width,))),
            (*mains, *products, *stored_corrections(tensors, binning, width)),
            outcome,
            stored_unseen(tensors, layout),
            tuple(Evidence.restore(tensors, name, binning, width) for name in names),
        )
        return cls(float(stored(tensors, "rows", "f8", (1,))[0]), additive)
