import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from hushtab import InputError, PrivateClassifier, Schema
from hushtab.preprocess.discovery.discover import discover
from hushtab.privacy.curator import Curator
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.rows.intake import rows_of
from hushtab.release.file import release_bytes
from hushtab.tables.read.source import open_table
from support.patients import SCHEMA, patients, schema_with
from support.seeded import seeded_secrets

ROWS = 3000
RNG = np.random.default_rng(0)
NORMAL = RNG.standard_normal(ROWS)


def discovered(table, schema, epsilon=10):
    claim = Guarantee.request(epsilon=epsilon, discovers_keys=True)
    curator = Curator(rows_of(open_table(table), schema), claim)
    return discover(curator, schema), curator


@pytest.mark.parametrize(
    "values",
    [
        (2005 + 8 * NORMAL).round(),
        1.7e9 + 1e5 * NORMAL,
        1.7e12 + 1e8 * NORMAL,
        -500 + 30 * NORMAL,
        3e-9 * NORMAL,
        np.datetime64("2024-03-01") + (20 * NORMAL).astype(int),
        np.array(
            [f"{day:%d %b %Y}" for day in pd.Timestamp("2024-03-01") + pd.to_timedelta(20 * NORMAL, "D")]
        ),
        np.array([901, 17, 350, 42, 888, 5])[np.digitize(NORMAL, [-1, -0.5, 0, 0.5, 1])],
        np.where(NORMAL > 0, "Yes", "NO"),
    ],
    ids=["years", "seconds", "milliseconds", "negative", "tiny", "dates", "written dates", "codes", "flags"],
)
@seeded_secrets()
def test_any_kind_of_column_is_found_and_used(values):
    table, y = pd.DataFrame({"column": values}), NORMAL > 0
    assert roc_auc_score(y, PrivateClassifier(epsilon=3).fit(table, y).predict_proba(table)[:, 1]) > 0.95


@pytest.mark.parametrize(
    "others", [RNG.integers(100, 1800, ROWS), np.exp(4 * NORMAL), 3000 + 100 * NORMAL, -50 + NORMAL]
)
@seeded_secrets()
def test_an_amount_that_is_often_2000_is_no_year(others):
    amounts = np.where(np.arange(ROWS) % 10 < 7, 2000, others)
    schema = Schema(target="y", classes=[0, 1], columns={"c": {}})
    column = discovered({"c": amounts, "y": NORMAL > 0}, schema, epsilon=1)[0].schema.columns["c"]
    assert np.mean((amounts >= column.min) & (amounts <= column.max)) > 0.98


@seeded_secrets()
def test_years_keep_their_range_as_a_feature_and_never_as_an_outcome():
    years = np.where(NORMAL > 1, 0, 2005 + 8 * NORMAL).round()
    payouts = np.where(NORMAL > 3, 500, 2000)  # too few to show
    schema = Schema(target="y", outcome={"type": "number"}, columns={"c": {}})
    found = [discovered({"c": years, "y": payouts}, schema, epsilon=1)[0].schema for _ in range(5)]
    assert any((each.columns["c"].min, each.columns["c"].max) == (1850, 2150) for each in found)
    assert all(each.outcome.min <= 500 and each.outcome.max >= 2000 for each in found)


@pytest.mark.parametrize("code", [9999, -1, -99])
@seeded_secrets()
def test_a_code_for_no_year_does_not_widen_the_years(code):
    table = {"c": np.where(np.arange(ROWS) % 5, 2005 + 8 * NORMAL, code).round(), "y": NORMAL > 0}
    schema = Schema(target="y", classes=[0, 1], columns={"c": {}})
    found = [discovered(table, schema, epsilon=1)[0].schema.columns["c"] for _ in range(5)]
    assert any((each.min, each.max, each.missing) == (1850, 2150, None) for each in found)


@seeded_secrets()
def test_ids_and_free_text_drop_out():
    table = patients(ROWS).assign(
        code=[f"P{number:05}" for number in range(ROWS)],
        patient_id=np.arange(ROWS),
        note=[f"seen by the team on visit {number}" for number in range(ROWS)],
    )
    found, _ = discovered(table, schema_with(**{name: {} for name in table.columns.drop("outcome")}))
    assert found.dropped == ["code", "patient_id", "note"]
    assert found.schema.columns["ward"].values == ["east", "north", "south"]


@seeded_secrets()
def test_levels_too_rare_to_name_still_help():
    codes = RNG.integers(60, size=ROWS)
    table, y = pd.DataFrame({"clinic": [f"clinic {code}" for code in codes]}), codes % 2 == 0
    fitted = PrivateClassifier(
        epsilon=1, schema=Schema(target="y", columns={"clinic": {"type": "category"}})
    ).fit(table, y)
    assert len(fitted.schema_.columns["clinic"].values) < 5
    assert roc_auc_score(y, fitted.predict_proba(table)[:, 1]) > 0.65


@seeded_secrets()
def test_declared_details_stand_and_only_the_rest_is_paid_for():
    found, curator = discovered(patients(ROWS), schema_with(age={"min": 7}, ward=SCHEMA.columns["ward"]))
    assert found.schema.columns["age"].min == 7
    assert found.schema.columns["age"].max >= 90
    assert found.schema.columns["ward"] == SCHEMA.columns["ward"]
    assert 0 < curator.spending["discovery"] < 0.02
    assert discovered(patients(ROWS), SCHEMA)[1].spending == {}


def test_a_table_too_small_to_show_its_classes_asks_for_them():
    with pytest.raises(InputError, match="--classes"):
        discovered(patients(20), Schema(target="outcome", columns=SCHEMA.columns), epsilon=0.5)


@seeded_secrets()
def test_no_id_lone_level_or_extreme_is_ever_in_two_hundred_releases():
    table = patients().assign(record=[f"mrn-{number:04}" for number in range(300)])
    table.loc[0, ["ward", "age"]] = "isolation", 987_654.321
    for epsilon in np.geomspace(0.3, 10, 200):
        release = (
            PrivateClassifier(epsilon=epsilon, classes=["no", "yes"], check=False)
            .fit(table, "outcome")
            ._release
        )
        stored = release_bytes(release)
        assert not any(secret in stored for secret in (b"mrn-", b"isolation", b"987654"))
        assert not any((tensor == 987_654.321).any() for tensor in release.model.state()[1].values())
