import numpy as np
import pytest

from hushtab.bench import metrics, regression_peers
from hushtab.bench.contenders import CONTENDERS
from hushtab.bench.scoring import scoring_of
from hushtab.bench.tables import read_tables
from hushtab.outcomes.concordance import concordance
from hushtab.privacy.guarantee import Guarantee
from support.bench_tables import write_cohort
from support.outcomes import cohort, effect, true_survival
from support.seeded import seeded_secrets

ROWS = 1500


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    for kind in ("number", "count", "survival"):
        write_cohort(folder, kind, ROWS)
    return {table.name: table for table in read_tables(folder)}


@pytest.mark.parametrize(
    ("kind", "names", "least"),
    [
        ("number", "adassp adassp-free dp-ebm-free forest", 0.4),
        ("count", "steered-no-schema ridge poisson", 0.4),
        ("survival", "steered-no-schema dp-ebm survival-forest", 0.62),
    ],
)
@seeded_secrets()
def test_each_method_learns_an_easy_table(kind, names, least, tables, monkeypatch):
    monkeypatch.setattr(np.random, "default_rng", lambda seed=0, make=np.random.default_rng: make(seed))
    train, test = tables[kind].split(0)
    for name in names.split():
        for module in CONTENDERS[name].needs:
            pytest.importorskip(module)
        predictions = CONTENDERS[name].fit(train, Guarantee.request(epsilon=20))(test)
        assert scoring_of(tables[kind]).score(test, predictions)[0] > least, name


def test_the_truth_is_calibrated_and_a_shifted_one_is_not():
    table = cohort(20_000)
    y, risks = table[["days", "died"]].to_numpy(float), 1 - true_survival(table, [700])[:, 0]
    assert metrics.excess_risks(y, risks, 700) == pytest.approx([0, 0, 0], abs=0.015)
    assert metrics.excess_risks(y, risks - 0.1, 700) == pytest.approx([0.1] * 3, abs=0.015)


def test_survival_scores_agree_with_scikit_survival():
    theirs, curves = pytest.importorskip("sksurv.metrics"), pytest.importorskip("sksurv.nonparametric")
    table = cohort(400)
    y, risks = np.column_stack([table.days // 50, table.died]), effect(table).round(1)
    expected = theirs.concordance_index_censored(y[:, 1] > 0, y[:, 0], risks)[0]
    assert concordance(y, risks) == pytest.approx(expected)
    times, surviving = curves.kaplan_meier_estimator(y[:, 1] > 0, y[:, 0])
    assert metrics.observed_risk(y, times[12]) == pytest.approx(1 - surviving[12])


def test_a_count_is_scored_over_its_exposure(tables):
    test = tables["count"].split(0)[1]
    assert scoring_of(test.table).score(test, test.y[:, 0] / test.y[:, 1]) == pytest.approx((1, 0))


def test_adassp_spends_its_whole_budget_and_no_more(tables, monkeypatch):
    deviations = []

    class Recording(np.random.Generator):
        def normal(self, mean, deviation, size):
            deviations.append(deviation)
            return super().normal(mean, deviation, size)

    monkeypatch.setattr(np.random, "default_rng", lambda: Recording(np.random.PCG64(0)))
    train = tables["number"].split(0)[0]
    regression_peers.fit_adassp(train.x, train.y, train.layout, Guarantee.request(mu=0.5), free=True)
    gram, eigenvalue, *gradients = deviations
    clip = regression_peers._CLIP_IN_DEVIATIONS * train.y.std()
    spent = gram**-2 + eigenvalue**-2 + sum((clip / each) ** 2 for each in gradients)
    assert spent == pytest.approx(0.25)
