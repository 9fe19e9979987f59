import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from hushtab.privacy.curator import Curator
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.key_counts import KeyCounts
from hushtab.privacy.rows.intake import rows_of
from hushtab.tables.read.source import open_table
from support.patients import schema_with

SCHEMA, COUNTS = schema_with(a={}, b={}), KeyCounts(("a", "b"))
keys = st.sampled_from(["x", " X", "y", "z", "1", "1.0", "", "NA", None, "5 kg", "<6 KG", "7 lb"])
rows = st.lists(st.tuples(keys, keys), max_size=12)


def source_of(pairs, persons=None):
    table = pd.DataFrame(pairs, columns=["a", "b"], dtype=object).assign(outcome="no", who=persons)
    return rows_of(open_table(table), SCHEMA, persons and "who")


def curator_for(pairs, persons=None, **budget):
    return Curator(source_of(pairs, persons), Guarantee.request(**budget, discovers_keys=True))


@given(rows, rows.filter(len), st.booleans())
def test_a_person_adds_one_to_at_most_one_key_a_column(others, own, of_units):
    counts = KeyCounts(COUNTS.columns, of_units=of_units)
    names = [f"p{number}" for number in range(len(others))]
    before = counts.exact_counts(source_of(others))
    after = counts.exact_counts(source_of(own + others, ["new"] * len(own) + names))
    for old, new in zip(before, after, strict=True):
        changed = {key: count for key, count in new.items() if count != old.get(key)}
        assert old.keys() <= new.keys()
        assert len(changed) <= 1
        assert all(count == old.get(key, 1) + 1 for key, count in changed.items())


def test_the_threshold_lets_a_new_key_out_with_the_extra_delta_at_most():
    curator = curator_for([("x", "y")], mu=0.5, adjacency="replace-one")
    found = curator.run(COUNTS, 0.25, 1.0)
    assert found.sigma == pytest.approx(2**0.5 / (0.25 * 0.25**0.5))
    chance = 2 * 2 * norm.sf((found.threshold - 2) / found.sigma)  # two steps, and two columns
    assert 0.99e-6 < chance <= curator.guarantee.extra_delta


def test_common_keys_are_named_in_sorted_order_with_noisy_counts():
    found = curator_for([("z", "y")] * 60 + [("x", "y")] * 50, mu=1).run(COUNTS, 1.0, 1.0)
    assert list(found.counts["a"]) == ["x", "z"]
    assert 0 < abs(found.counts["b"]["y"] - 110) < 10


def test_what_one_person_alone_holds_is_never_named_at_any_budget():
    persons = ["alone"] * 500 + [f"p{number}" for number in np.arange(20)]
    found = curator_for([("secret", "y")] * 500 + [("x", "y")] * 20, persons, mu=1000).run(COUNTS, 1.0, 1.0)
    assert list(found.counts["a"]) == ["x"]


def test_keys_cannot_be_named_without_extra_delta():
    with pytest.raises(ValueError, match="extra delta"):
        Curator(source_of([("x", "y")]), Guarantee.request(mu=1)).run(COUNTS, 1.0, 1.0)
