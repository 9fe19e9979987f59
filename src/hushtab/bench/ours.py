"""hushtab's own methods, through the real curator with secure noise. No ledger is charged."""

from collections.abc import Callable

from hushtab.access import PrivacyTerms, open_private
from hushtab.arrays import Floats, Integers
from hushtab.bench.interface import Predict
from hushtab.bench.tables import Sample
from hushtab.methods.registry import find_method
from hushtab.privacy.guarantee import Guarantee
from hushtab.release.build import fit_encoded
from hushtab.tables.drafting import template
from hushtab.tables.encode import encode_features, layout_of
from hushtab.tables.layout import Layout
from hushtab.tables.read.frames import open_frame


def with_schema(method: str, x: Floats, y: Integers, layout: Layout, guarantee: Guarantee) -> Predict:
    return fit_encoded(x, y, layout, guarantee, method).probabilities


def without_schema(method: str, train: Sample, guarantee: Guarantee) -> Callable[[Sample], Floats]:
    """Knows the target and the classes. Types, ranges and levels are discovered from the same budget."""
    cells, known = train.cells, train.table.schema
    table = open_frame(cells.batch, cells.notation)
    declared = template(table, known.target, known.classes)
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
        model = chosen.fit(private.curator, layout_of(schema))
    return lambda test: model.probabilities(encode_features(test.cells, schema))
