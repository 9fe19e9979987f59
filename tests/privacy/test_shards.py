"""Samples are disjoint, keep persons whole, and cost each unit no more than the budget."""

from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare
from sklearn.metrics import roc_auc_score

from hushtab import BudgetError, threads
from hushtab.audit.verify.checks import Repeats
from hushtab.audit.verify.curator_checks import curator_checks
from hushtab.methods.steered import sampling
from hushtab.methods.steered.method import Steered
from hushtab.preprocess.counts import RowCount
from hushtab.privacy.curator import Curator, exact_totals
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.parts import PART_ROWS
from hushtab.privacy.queries import SHARDS
from hushtab.privacy.rows import blocks
from hushtab.privacy.rows.shards import ShardDealer, in_shards
from hushtab.privacy.rows.sources import LocalRows
from hushtab.privacy.simulated import SimulatedCurator
from hushtab.tables.layout import Layout, Range
from support.queries import Raw, RawMeans, RawOuter, RawSparse
from support.seeded import seeded_secrets

QUERIES = [Raw(6), RawOuter(6), RawMeans(6), RawSparse(6)]


def table(by_person, rows=20_000):
    """The first column numbers the units. One person has a fifth of the rows, spread over the table."""
    random = np.random.default_rng(0)
    units = random.integers(-rows // 40, rows // 10, rows).clip(min=0) if by_person else np.arange(rows)
    x = np.column_stack([units / rows, random.normal(size=(rows, 5))])
    return LocalRows.of_arrays(x, np.zeros(rows, int), units if by_person else None)


def units_of(source):
    return {unit for found in source.gather(lambda rows: rows.x[:, 0].tolist()) for unit in found}


@pytest.mark.parametrize("by_person", [False, True])
def test_storing_by_shard_changes_no_sum_and_keeps_units_whole(by_person, monkeypatch):
    monkeypatch.setattr(blocks, "_CELLS_PER_BLOCK", 0)
    rows = table(by_person)
    sharded = rows.sharded(ShardDealer(b"fixed"))
    assert all(map(np.array_equal, exact_totals(rows, QUERIES), exact_totals(sharded, QUERIES)))
    stored = [block.open() for block in sharded.blocks()]
    assert all(len(set(each.units["shard"])) == 1 and len(each) <= 2 * 256 + PART_ROWS for each in stored)
    placed = {(unit, each.units["shard"][0]) for each in stored for unit in each.x[:, 0].tolist()}
    assert len(placed) == len(units_of(rows))
    sizes = np.bincount([shard for _, shard in placed], minlength=SHARDS)
    assert len(sizes) == SHARDS
    assert np.abs(sizes - sizes.mean()).max() < 6 * sizes.mean() ** 0.5


def test_a_sample_goes_by_each_units_draw_however_the_rows_are_stored():
    rows = table(by_person=True)
    mixed, sharded = (
        units_of(each.transform(lambda block: in_shards(range(4, 12), block)))
        for each in (rows, rows.sharded(ShardDealer()))
    )
    assert mixed == sharded
    assert 0.15 < len(mixed) / len(units_of(rows)) < 0.35


def test_shards_are_drawn_afresh():
    first, second = (table(False, 2000).sharded(ShardDealer()).blocks()[0].open().x for _ in range(2))
    assert not np.array_equal(first, second)


def test_a_split_is_charged_once_and_each_curator_has_just_that_share():
    whole = Curator(table(False, 100), Guarantee.request(mu=2, adjacency="replace-one"))
    samples = whole.split(0.25, 3, 10, "model")
    assert (whole.remaining, whole.spending) == (0.75, {"model": 0.25})
    for sample in samples:
        assert sample.ask(RowCount(), 1.0).sigma == pytest.approx(2)
        with pytest.raises(BudgetError):
            sample.ask(RowCount(), 0.01)
    with pytest.raises(BudgetError):
        whole.split(0.8, 2, 1, "model")
    with pytest.raises(ValueError, match="each once at most"):
        whole.split(0.1, 3, 11, "model")


def test_threads_give_the_same_sums(monkeypatch):
    monkeypatch.setattr(threads, "_thread_count", lambda: 1)
    rows = table(by_person=True)
    on_one = exact_totals(rows, QUERIES)
    monkeypatch.setattr(threads, "_thread_count", lambda: 3)
    assert all(map(np.array_equal, on_one, exact_totals(rows.sharded(ShardDealer()), QUERIES)))


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr(sampling, "_FEWEST_UNITS", 1500)
    monkeypatch.setattr(sampling, "_UNITS_A_WEIGHT", 0)


def curved(rows, seed):
    random = np.random.default_rng(seed)
    x = random.random((rows, 3))
    logits = 3 * np.sin(6 * x[:, 0]) + 12 * (x[:, 1] - 0.5) * (x[:, 2] - 0.5)
    return x, (logits > random.logistic(size=rows)).astype(int), logits


LAYOUT = Layout((Range(0, 1),) * 3, classes=2)


@pytest.mark.usefixtures("small_samples")
@pytest.mark.parametrize("by_person", [False, True])
@seeded_secrets()
def test_no_unit_pays_more_than_the_budget_in_a_sampled_fit(by_person):
    (x, y, _), exchanges = curved(16_000, 0), []
    persons = np.arange(len(x)) % 8000
    x[:, 0] = x[persons, 0] if by_person else x[:, 0]  # which names the unit

    def observe(exchange):
        exchanges.append(exchange)
        return exchange.answer

    guarantee = Guarantee.request(mu=0.4, unit="person" if by_person else "row")
    curator = Curator(LocalRows.of_arrays(x, y, persons if by_person else None), guarantee, observe)
    Steered().fit(curator, LAYOUT)
    by_source, paid = Counter(), Counter()
    for exchange in exchanges:
        by_source[exchange.rows] += exchange.mu**2
    for source, cost in by_source.items():
        paid.update(dict.fromkeys(units_of(source), cost))
    assert 0.9 < max(paid.values()) / 0.4**2 <= 1 + 1e-9
    assert sum(by_source.values()) > 1.5 * 0.4**2  # so samples did share their budget
    assert sum(curator.spending.values()) == pytest.approx(1, abs=1e-6)


@pytest.mark.usefixtures("small_samples")
def test_a_sampled_fit_is_nearly_as_good_as_the_truth():
    (x, y, _), (test_x, test_y, logits) = curved(20_000, 0), curved(10_000, 1)
    model = Steered().fit(SimulatedCurator(x, y, 2.0, np.random.default_rng(0).standard_normal), LAYOUT)
    assert roc_auc_score(test_y, model.probabilities(test_x)[:, 1]) > roc_auc_score(test_y, logits) - 0.005


def test_verify_sees_samples_that_overlap(monkeypatch):
    (check,) = (each for each in curator_checks() if each.name == "samples share no unit")
    assert check.run(None).passed
    monkeypatch.setattr("hushtab.privacy.curator.in_shards", lambda _, block: [block])
    assert not check.run(None).passed


def test_verify_sees_a_sample_that_overspends(monkeypatch):
    (check,) = (each for each in curator_checks() if each.name == "samples and the whole table together")
    assert check.run(Repeats(20, 1e-9)).passed
    honest = Curator.split

    def split(curator, *arguments):
        samples = honest(curator, *arguments)
        for sample in samples:
            sample._portion = 1.0
        return samples

    monkeypatch.setattr(Curator, "split", split)
    assert not check.run(Repeats.among(60, runs=400)).passed


def test_a_rows_shard_is_independent_of_its_neighbours():
    shards = ShardDealer(bytes(32))._draws(0, 100_000).astype(int)
    assert chisquare(np.bincount(np.diff(shards) % SHARDS, minlength=SHARDS)).pvalue > 1e-6
