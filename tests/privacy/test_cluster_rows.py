"""Every row source gives the same integers, whether or not a worker dies. On a real local cluster."""

import os
import time
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from hushtab import InputError, PrivateClassifier, Schema, cluster, load
from hushtab.estimator import estimator_for
from hushtab.methods.steered import sampling
from hushtab.privacy import noise
from hushtab.privacy.ledger import Ledger
from hushtab.privacy.rows import dask_frames, grouping, intake, shards, spill
from hushtab.privacy.rows.cluster_rows import ClusterRows
from hushtab.privacy.rows.placement import placed_rows
from hushtab.tables.read import table as tables
from hushtab.tables.read.source import open_table
from support.bench_tables import write_table
from support.cli import hushtab
from support.cluster import WORKERS, dead_address, die_once, local_cluster, new_cluster
from support.outcomes import cohort, schema_of

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

ROWS = 3000
SCHEMA = Schema(
    target="outcome",
    classes=["no", "yes"],
    columns={"age": {"min": 0, "max": 120}, "dose": {"min": 0, "max": 10}, "ward": {"values": list("abc")}},
)
PARTIAL = Schema(target="outcome", columns={name: {} for name in SCHEMA.columns})


@pytest.fixture(scope="module")
def frame():
    """Each patient's rows are spread everywhere, and one has a fifth of them."""
    random = np.random.default_rng(0)
    age, dose = random.integers(18, 90, ROWS), random.gamma(2, 1, ROWS).round(3)
    return pd.DataFrame(
        {
            "patient": [f"p{max(number, 0)}" for number in random.integers(-ROWS // 8, ROWS // 2, ROWS)],
            "age": age,
            "dose": np.where(random.random(ROWS) < 0.05, np.nan, dose),
            "ward": random.choice(list("abc"), ROWS),
            "outcome": np.where(age + random.normal(0, 12, ROWS) > 55, "yes", "no"),
        }
    )


@pytest.fixture
def address():
    return local_cluster().scheduler_address


class Run(NamedTuple):
    sums: list  # every exact sum that was noised, in order
    scales: list  # the deviation of its noise
    spending: dict


@pytest.fixture
def replay(monkeypatch):
    """Releases with the same secret and the same noise each time, so equal sums give equal next questions."""

    class SameSecret:
        token_bytes = staticmethod(bytes)

    for module in (intake, dask_frames, shards):
        monkeypatch.setattr(module, "secrets", SameSecret)

    def release(data, **settings):
        sums, scales, random = [], [], np.random.default_rng(0)

        def add_noise(totals, scale):
            sums.append(np.array(totals).tolist())
            scales.append(scale)
            return totals + np.rint(random.normal(0, scale, np.shape(totals))).astype(np.int64)

        monkeypatch.setattr(noise, "add_noise", add_noise)
        settings = {"epsilon": 5, "schema": SCHEMA, "check": False} | settings
        model = estimator_for(settings["schema"].kind)(**settings).fit(data)
        assert sums
        return Run(sums, scales, model._release.manifest.spending)

    return release


@pytest.fixture
def kill_a_worker(monkeypatch, tmp_path):
    """Arranges for a worker to be killed inside the first pass whose task `is_chosen`."""
    marker, gather = tmp_path / "killed", ClusterRows.gather

    def arrange(is_chosen):
        passes = []

        def risky_gather(self, task, *rest):
            passes.append(task)
            if not marker.exists() and is_chosen(len(passes), task):
                task = partial(die_once, marker, os.getpid(), task)
            return gather(self, task, *rest)

        monkeypatch.setattr(ClusterRows, "gather", risky_gather)

    yield arrange
    assert marker.exists()


@pytest.mark.parametrize(("kind", "person"), [("cost", None), ("count", "who"), ("survival", "who")])
def test_every_outcome_gives_identical_sums_on_a_cluster(kind, person, address, replay):
    table, schema = cohort(1200), schema_of(kind, declared=kind != "count", weighted=True)
    # A lone row's side of a holdout is drawn by its place in a chunk, so only persons' sides repeat.
    settings = {"schema": schema, "person": person, "holdout": person and 0.3, "epsilon": 1}
    spread = dd.from_pandas(table, npartitions=2)
    assert replay(spread, scheduler=address, **settings) == replay(table, **settings)


def test_the_shared_cluster_replaces_a_worker_that_dask_gave_up_on():
    shared = local_cluster()
    lost = shared.workers.pop(next(iter(shared.workers)))  # as Dask does when a restart is slow
    shared.sync(lost.close)
    with distributed.Client(shared.scheduler_address) as client:
        assert len(client.nthreads()) == WORKERS - 1
        local_cluster()
        assert len(client.nthreads()) == WORKERS


@pytest.mark.parametrize(
    "settings",
    [{}, {"person": "patient"}, {"schema": PARTIAL, "person": "patient", "holdout": 0.3}],
    ids=["rows", "persons", "persons, a holdout and no schema"],
)
def test_memory_chunks_disk_and_dask_give_identical_sums(
    frame, address, replay, settings, tmp_path, monkeypatch
):
    frame.to_csv(tmp_path / "table.csv", index=False)
    frame.to_parquet(tmp_path / "table.parquet", row_group_size=700)
    in_memory = replay(frame, **settings)
    assert replay(frame.iloc[1:], **settings).sums != in_memory.sums
    monkeypatch.setattr(tables, "CHUNK_CELLS", 16 * 450)
    monkeypatch.setattr(spill, "MEMORY_BYTES", 0)
    monkeypatch.setattr(grouping, "_PILE_BYTES", 30_000)
    assert replay(tmp_path / "table.csv", **settings) == in_memory
    assert replay(dd.from_pandas(frame, npartitions=3), **settings) == in_memory
    assert replay(tmp_path / "table.parquet", scheduler=address, **settings) == in_memory
    assert replay(dd.from_pandas(frame, npartitions=3), scheduler=address, **settings) == in_memory


@pytest.mark.parametrize("person", [None, "patient"])
def test_samples_give_identical_sums_everywhere(frame, address, replay, kill_a_worker, person, monkeypatch):
    whole = replay(frame, person=person, epsilon=1)
    monkeypatch.setattr(sampling, "_FEWEST_UNITS", 250)
    monkeypatch.setattr(sampling, "_UNITS_A_WEIGHT", 0)
    in_memory = replay(frame, person=person, epsilon=1)
    assert in_memory.sums != whole.sums
    monkeypatch.setattr(tables, "CHUNK_CELLS", 16 * 450)
    monkeypatch.setattr(spill, "MEMORY_BYTES", 0)
    assert replay(frame, person=person, epsilon=1, scheduler=None if person else address) == in_memory
    kill_a_worker(lambda number, _: number == 12)
    spread = dd.from_pandas(frame, npartitions=3)
    assert replay(spread, person=person, epsilon=1, scheduler=address) == in_memory


@pytest.mark.parametrize(("source", "person"), [("file", None), ("frame", None), ("frame", "patient")])
def test_a_killed_worker_changes_neither_sums_nor_spend(
    frame, address, replay, kill_a_worker, source, person, tmp_path
):
    frame.to_parquet(tmp_path / "table.parquet", row_group_size=700)
    data = tmp_path / "table.parquet" if source == "file" else dd.from_pandas(frame, npartitions=4)
    settings = {"person": person, "holdout": 0.3}
    # A row's own draws follow its partition, so only then is a second run on the cluster needed.
    calm = replay(data, scheduler=address if source == "frame" and not person else None, **settings)
    ledger = Ledger.create(tmp_path / "ledger", epsilon=20, unit="person" if person else "row")
    kill_a_worker(lambda number, _: number == 10)
    assert replay(data, scheduler=address, ledger=ledger, **settings) == calm
    assert len(ledger.statement()["entries"]) == 1


def test_a_killed_worker_changes_no_sum_where_persons_were_grouped_after_discovery(
    frame, address, replay, kill_a_worker
):
    settings = {"schema": PARTIAL, "person": "patient"}
    calm = replay(frame, **settings)
    kill_a_worker(lambda number, _: number == 25)
    assert replay(frame, scheduler=address, **settings) == calm


def test_a_worker_killed_while_teachers_are_seated_changes_no_vote(
    frame, address, replay, kill_a_worker, tmp_path
):
    pytest.importorskip("torch")
    frame.to_parquet(tmp_path / "table.parquet", row_group_size=700)
    options = {"teachers": 12, "max_queries": 30, "queries": "range"}
    settings = {"method": "tabpate", "options": options, "person": "patient"}
    calm = replay(frame, **settings)
    kill_a_worker(lambda _, task: task is not len and task.func.__module__.endswith("votes"))
    assert replay(tmp_path / "table.parquet", scheduler=address, **settings) == calm


def test_a_partition_that_changes_when_computed_again_is_refused(frame, address, kill_a_worker):
    def shuffled(part):
        return part.sample(frac=1, random_state=np.random.default_rng())

    unstable = dd.from_pandas(frame, npartitions=4).map_partitions(shuffled)
    kill_a_worker(lambda number, _: number == 2)
    with pytest.raises(InputError, match="computed again"):
        PrivateClassifier(schema=SCHEMA, holdout=0.3, check=False, scheduler=address).fit(unstable)


def test_a_dask_frame_uses_the_current_client_and_leaves_no_rows_there(frame, address, monkeypatch):
    workers, gather = set(), ClusterRows.gather

    def watched_gather(self, task, *rest):
        if not workers:
            workers.update(gather(self, lambda _: os.getpid()))
        return gather(self, task, *rest)

    monkeypatch.setattr(ClusterRows, "gather", watched_gather)
    lazy = dd.from_pandas(frame.assign(outcome=(frame.outcome == "yes").astype(int)), npartitions=3)
    X, y = lazy[["age", "dose", "ward"]], lazy["outcome"]
    with distributed.Client(address) as client:
        model = PrivateClassifier(epsilon=20).fit(X, y)
        deadline = time.monotonic() + 30
        while any(client.has_what().values()) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert not any(client.has_what().values())
    assert workers
    assert os.getpid() not in workers
    assert model.classes_.tolist() == [0, 1]
    assert (model.predict(X) == y.compute()).mean() > 0.7


def test_the_command_releases_through_a_scheduler(frame, address, tmp_path):
    frame.to_csv(tmp_path / "table.csv", index=False)
    arguments = ["--target", "outcome", "--person", "patient", "--epsilon", 20, "--scheduler", address]
    assert hushtab("release", tmp_path / "table.csv", *arguments, "-o", tmp_path / "model.hush").code == 0
    assert (load(tmp_path / "model.hush").predict(frame) == frame.outcome).mean() > 0.7


@pytest.mark.parametrize("person", [None, "patient"])
def test_empty_tables_and_partitions_give_no_rows(frame, address, person):
    lazy = dd.from_pandas(frame, npartitions=3)
    early = dask_frames.DaskTable(lazy.map_partitions(lambda part: part[part.index < 10]))
    for table, rows in ((open_table(frame.iloc[:0]), 0), (early, 10)):
        with placed_rows(table, SCHEMA, person, address) as source:
            assert sum(source.gather(len, int.__add__)) == rows


def test_labels_must_lie_beside_a_dask_frames_rows(frame):
    lazy = dd.from_pandas(frame, npartitions=3)
    reversed_within = lazy.outcome.map_partitions(lambda part: part.iloc[::-1])
    for y in (frame.outcome, lazy.outcome.repartition(npartitions=2), reversed_within):
        with pytest.raises(InputError, match="same partitions and index"):
            PrivateClassifier(schema=SCHEMA).fit(lazy[list(SCHEMA.columns)], y)


def test_a_bad_cluster_is_refused_before_any_spend(frame, address, tmp_path, monkeypatch):
    ledger = Ledger.create(tmp_path / "ledger", epsilon=20)

    def refused(scheduler, message):
        with pytest.raises(InputError, match=message):
            PrivateClassifier(schema=SCHEMA, ledger=ledger, scheduler=scheduler).fit(frame)

    refused("", "given by its address")
    refused(8786, "given by its address")
    monkeypatch.setattr(cluster, "__version__", "0.0.0")
    refused(address, "Install hushtab 0.0.0 on every worker")
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0.3)
    with dead_address() as nobody:
        refused(nobody, "Cannot reach")
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 2)
    with new_cluster(tmp_path, n_workers=0) as empty:
        refused(empty.scheduler_address, "has no worker")
    assert not ledger.statement()["entries"]


def test_a_lost_scheduler_gets_a_clear_error(frame, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 5)
    with (
        new_cluster(tmp_path, n_workers=1, processes=False) as doomed,
        placed_rows(open_table(frame), SCHEMA, None, doomed.scheduler_address) as source,
    ):
        assert sum(source.gather(len)) == ROWS
        doomed.close()
        with pytest.raises(InputError, match="lost its scheduler"):
            list(source.gather(len))


def test_a_benchmark_runs_on_the_same_cluster(address, tmp_path):
    tables, method = write_table(tmp_path / "tables", "two"), "support.bench_tables:elsewhere_only"
    arguments = ["--methods", method, "--epsilons", 1, "--scheduler", address, "-o", tmp_path / "out"]
    outcome = hushtab("bench", tables, *arguments)
    assert (outcome.code, "3 of 3 fits" in outcome.err) == (0, True)
