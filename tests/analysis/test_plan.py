import math

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

from hushtab import InputError, PrivateClassifier, Schema, plan
from hushtab.analysis.planning.metrics import METRICS
from hushtab.analysis.planning.public import read_public
from hushtab.analysis.planning.synthetic import Guesses
from hushtab.tables.read.source import open_table
from support.seeded import seeded_secrets

COLUMNS = {f"x{j}": {"min": -10, "max": 10} for j in range(4)}
CLASSES = Schema(target="y", classes=[0, 1], columns=COLUMNS)


@pytest.fixture(autouse=True)
def few_trials(monkeypatch):
    monkeypatch.setattr("hushtab.analysis.planning.simulation.MOST_TRIALS", 3)
    monkeypatch.setattr("hushtab.analysis.planning.simulation._DETAILED", 1)


def with_outcome(**outcome):
    return Schema(target="y", outcome=outcome | {"max": 100}, columns=COLUMNS)


def population(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, 4))
    y = (x @ [1.2, -0.7, 0.4, 0] + rng.logistic(size=rows) > 1).astype(int)
    return pd.DataFrame(x, columns=list(COLUMNS)).assign(y=y)


def test_the_scores_are_scikit_learns():
    rng = np.random.default_rng(0)
    y, chances = rng.integers(3, size=200), rng.multinomial(10, [0.3, 0.3, 0.4], 200) / 10  # with ties
    assert METRICS["class"].measure(y, chances) == pytest.approx(roc_auc_score(y, chances, multi_class="ovr"))
    exposure, rates = rng.uniform(1, 2, 200), chances[:, :1]
    found = METRICS["count"].measure(np.column_stack([y, exposure]), rates)
    assert found == pytest.approx(r2_score(y, rates[:, 0] * exposure))


@pytest.mark.parametrize(
    ("schema", "shares", "expect"),
    [
        (CLASSES, [0.9, 0.1], 0.85),
        (CLASSES.changed(classes=[0, 1, 2]), [0.6, 0.1, 0.3], 0.7),
        (with_outcome(type="number", min=0), [0.3, 0.7], 0.4),
        (with_outcome(type="count", exposure="years", max_exposure=5), [0.5, 0.5], 0.3),
        (with_outcome(type="survival", event="died"), [0.8, 0.2], 0.72),
    ],
    ids=["two", "three", "number", "count", "survival"],
)
def test_invented_tables_agree_with_the_guesses(schema, shares, expect):
    trial = Guesses(schema, 1200, np.array(shares), expect).trial(0)
    y = trial.test_y
    kinds = y if schema.classes else y[:, 1] if schema.kind == "survival" else y[:, 0] > 0
    assert np.bincount(kinds.astype(int)) / len(y) == pytest.approx(shares, abs=0.025)
    assert trial.metric.score(trial.reference.strength) == pytest.approx(expect, abs=0.07)
    noisy = trial.private(100)
    assert noisy.strength < trial.reference.strength
    assert trial.holdout_width(noisy, 10**6, 0.3) < trial.holdout_width(noisy, 5000, 0.3) / 5


@pytest.mark.parametrize("source", ["guesses", "public"])
@seeded_secrets()
def test_a_plan_foretells_real_releases(source):
    private, tested = population(1500, 1), population(20_000, 2)
    best = roc_auc_score(tested.y, tested[list(COLUMNS)] @ [1.2, -0.7, 0.4, 0])
    known = {"public": population(4000, 3)} if source == "public" else {"shares": [0.7, 0.3], "expect": best}
    tiny, usual = plan(CLASSES, rows=1500, epsilons=[0.02, 1], **known).budgets
    model = PrivateClassifier(epsilon=1, schema=CLASSES).fit(private)
    real = roc_auc_score(tested.y, model.predict_proba(tested)[:, 1])
    assert usual.score.value == pytest.approx(real, abs=0.03)
    assert usual.score.high - usual.score.low < 0.06
    assert tiny.score.high < usual.score.low
    assert (tiny.holdout_is_informative, usual.holdout_is_informative) == (False, True)


def test_the_reverse_answers_lead_back_to_the_score():
    known = {"shares": [0.7, 0.3], "expect": 0.8}
    found = plan(CLASSES, rows=500, epsilons=[0.03], score=0.75, **known)
    epsilon, rows = found.epsilon_needed, found.budgets[0].rows_needed
    assert epsilon.low < epsilon.value < epsilon.high
    assert 500 < rows.low < rows.value < rows.high
    for again in ({"rows": 500, "epsilons": [epsilon.value]}, {"rows": rows.value, "epsilons": [0.03]}):
        assert plan(CLASSES, **again, **known).budgets[0].score.value == pytest.approx(0.75, abs=0.03)


def test_a_score_past_the_one_with_no_privacy_is_out_of_reach_and_time_runs_out_aloud():
    found = plan(CLASSES, rows=300, expect=0.7, epsilons=[1], score=0.9, seconds=1e-9)
    assert found.epsilon_needed.low is None
    assert found.budgets[0].rows_needed.value is None
    assert (found.trials, found.budgets[0].luck) == (1, None)
    assert all(text in str(found) for text in ("No epsilon is likely", "out of reach", "Time ran out"))


def test_what_takes_budget_or_rows_lowers_the_score():
    def score(schema=CLASSES, **changes):
        found = plan(schema, rows=600, expect=0.8, epsilons=[0.3], seconds=math.inf, **changes)
        return found.budgets[0].score.value

    unknown = Schema(target="y", columns={name: {"type": "number"} for name in COLUMNS})
    usual = score()
    assert score() == usual
    assert max(score(holdout=0.6), score(adjacency="replace-one")) < score(unknown) < usual


def test_the_largest_study_is_played_by_a_small_table():
    columns = {f"x{j}": {"min": 0, "max": 1} for j in range(1000)}
    schema = Schema(target="y", classes=list(range(50)), columns=columns)
    trial = Guesses(schema, 2e9, np.full(50, 0.02), 0.8)._trial(0, 1.0)
    assert trial.x.shape == (1500, 100)
    assert trial.layout.classes == 6


def test_a_long_public_table_is_sampled_from_end_to_end(monkeypatch):
    monkeypatch.setattr("hushtab.analysis.planning.public._KEPT_ROWS", (500, 500))
    monkeypatch.setattr("hushtab.tables.read.table.CHUNK_CELLS", 16 * 700)
    ordered = population(5000, 0).sort_values("y")
    found = read_public(open_table(ordered), CLASSES, None, math.inf)
    assert (len(found.y), found.rows) == (500, 5000)
    assert found.y.mean() == pytest.approx(ordered.y.mean(), abs=0.06)
    with pytest.raises(InputError, match="--rows"):
        read_public(open_table(ordered), CLASSES, None, -1)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"public": population(20, 0)}, "needs 50"),
        ({"public": population(0, 0)}, "no rows"),
        ({"public": population(100, 0).assign(y=0)}, "nearly always the same|class"),
        ({"public": population(100, 0), "shares": [0.5, 0.5]}, "Leave them out"),
        ({"rows": "many"}, "rows must be a number"),
        ({"rows": 500, "epsilons": "0.3,1"}, "list of numbers"),
    ],
)
def test_bad_arguments_are_refused(arguments, advice):
    with pytest.raises(InputError, match=advice):
        plan(CLASSES, **arguments)
