"""hushtab's own methods, through the real curator with secure noise. No ledger is charged."""

from collections.abc import Callable

import numpy as np

from hushtab.access import PrivacyTerms, open_private
from hushtab.arrays import Array, Floats
from hushtab.bench.interface import Predict
from hushtab.bench.tables import Sample
from hushtab.methods.interface import Model
from hushtab.methods.registry import find_method
from hushtab.outcomes.survival import Survival
from hushtab.privacy.guarantee import Guarantee
from hushtab.release.build import fit_encoded
from hushtab.tables.drafting import template, with_outcome
from hushtab.tables.encode import encode_features, layout_of
from hushtab.tables.layout import Layout
from hushtab.tables.read.frames import open_frame

_DISCOVERED = {"min", "max", "max_exposure", "link"}


def with_schema(method: str, x: Floats, y: Array, layout: Layout, guarantee: Guarantee) -> Predict:
    return _predictor(fit_encoded(x, y, layout, guarantee, method))


def without_schema(method: str, train: Sample, guarantee: Guarantee) -> Callable[[Sample], Floats]:
    """Knows the target, and its classes or its kind. Types, bounds and levels are discovered."""
    cells, known = train.cells, train.table.schema
    table = open_frame(cells.batch, cells.notation)
    declared = template(table, known.target, known.classes)
    if known.outcome:
        declared = with_outcome(declared, known.outcome.model_dump(exclude=_DISCOVERED), {})
    budget = PrivacyTerms(
        epsilon=guarantee.epsilon,
        delta=guarantee.delta,
        adjacency=guarantee.adjacency,
        check=False,
        internal=True,
    )
    with open_private(table, declared, budget, method) as private:
        schema, chosen = private.schema, find_method(method)
        chosen.check(layout_of(schema))
        predict = _predictor(chosen.fit(private.curator, layout_of(schema)))
    return lambda test: predict(encode_features(test.cells, schema), *test.times)


def _predictor(model: Model) -> Predict:
    if isinstance(outcome := model.outcome, Survival):
        return lambda rows, time: (
            1 - outcome.survival(model.probabilities(rows)[:, 0], np.array([time]))[:, 0]
        )
    return model.probabilities if outcome.width > 1 else lambda rows: model.probabilities(rows)[:, 0]
