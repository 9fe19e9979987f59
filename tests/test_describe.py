"""`describe`, as its users meet it. Noise is seeded where a test judges accuracy."""

import csv
import hashlib
import html
import json
import pickle

import numpy as np
import pandas as pd
import pytest

from hushtab import InputError, Schema, describe
from hushtab.preprocess.discovery import ranges
from hushtab.privacy import noise
from hushtab.privacy.ledger import Ledger
from support.cli import hushtab
from support.outcomes import cohort, schema_of
from support.patients import SCHEMA, patient_files, patients, schema_with

RANKS = {"q1": 0.25, "median": 0.5, "q3": 0.75}


@pytest.fixture(autouse=True)
def seeded_noise(monkeypatch):
    random = np.random.default_rng(0)

    def add_noise(totals, scale):
        return totals + np.rint(scale * random.standard_normal(np.shape(totals))).astype(np.int64)

    monkeypatch.setattr(noise, "add_noise", add_noise)


def figure(description, column, statistic, level=None, group=None):
    wanted = {"column": column, "statistic": statistic, "level": level, "group": group}
    (found,) = [each for each in description.figures if wanted.items() <= each.items()]
    return found


def kaplan_meier(rows, time):
    days, died = rows.days.to_numpy(), rows.died.to_numpy() == 1
    seen, deaths = np.unique(days[died & (days <= time)], return_counts=True)
    return np.prod(1 - deaths / (len(days) - np.searchsorted(np.sort(days), seen)))


def wards():
    table = cohort(3000)
    table.loc[::10, "age"] = np.nan
    return table, {None: table, **dict(list(table.groupby("ward")))}


def truth(groups, each):
    rows = groups[each["group"]]
    statistic, values = each["statistic"], rows.get(each["column"])
    if statistic in RANKS:
        return np.quantile(values.dropna(), RANKS[statistic], method="inverted_cdf")
    level = {"censored": 0, "event": 1}.get(each["level"], each["level"])
    return {
        "n": lambda: len(rows),
        "count": lambda: (values == level).sum(),
        "share": lambda: (values == level).mean(),
        "missing": lambda: values.isna().sum(),
        "missing_share": lambda: values.isna().mean(),
        "mean": lambda: values.mean(),
        "rate": lambda: rows.visits.sum() / rows.years.sum(),
        "survival": lambda: kaplan_meier(rows, each["time"]),
        "at_risk": lambda: (rows.days > each["time"]).sum(),
    }[statistic]()


@pytest.mark.parametrize("kind", ["number", "count", "survival"])
def test_with_next_to_no_noise_every_figure_is_the_tables_own(kind):
    table, groups = wards()
    figures = describe(table, schema=schema_of(kind), by="ward", mu=300, check=False).figures
    assert {each["group"] for each in figures} == {None, "north", "south"}
    assert {"count": "rate", "survival": "at_risk"}.get(kind, "q3") in {each["statistic"] for each in figures}
    for each in figures:
        tolerance = {"rel": 0.025} if each["statistic"] in RANKS else {"rel": 1e-3, "abs": 2e-3}
        assert (each["value"] or 0) == pytest.approx(truth(groups, each), **tolerance), each


def test_the_intervals_of_each_statistic_cover_and_are_not_needlessly_wide():
    (table, groups), covered, errors = wards(), {}, {}
    for kind in ["survival", "count"] * 20:
        for each in describe(table, schema=schema_of(kind), by="ward", epsilon=1, check=False).figures:
            true = truth(groups, each)
            covered.setdefault(each["statistic"], []).append(each["low"] <= true <= each["high"])
            if not each["lost"] and each["high"] > each["low"]:
                error = (each["value"] - true) / (each["high"] - each["low"]) * 2 * 1.96
                errors.setdefault(each["statistic"], []).append(error)
    assert {name: np.mean(each) for name, each in covered.items() if np.mean(each) < 0.9} == {}
    for name in ("n", "count", "share", "mean", "survival", "at_risk"):
        assert 0.75 < np.std(errors[name]) < 1.25, name


@pytest.mark.parametrize("tied", [-1, 0, 0.35, 999, 4000])
def test_a_value_that_most_rows_share_comes_out_exactly(tied):
    rng = np.random.default_rng(0)
    table = patients(4000).assign(age=np.where(rng.random(4000) < 0.8, tied, rng.integers(1, 900, 4000)))
    for _ in range(5):
        found = describe(table, schema=schema_with(age={"min": -16, "max": 4000}), check=False)
        assert figure(found, "age", "median")["value"] == tied


@pytest.mark.parametrize(("centre", "spread"), [(1_000_050, 1), (-3, 1), (1.7e9, 1e6)])
def test_values_are_found_within_loose_bounds(centre, spread):
    values = np.random.default_rng(0).normal(centre, spread, 5000)
    found = describe(patients(5000).assign(age=values), schema=schema_with(age={"min": -1e10, "max": 1e10}))
    for statistic, rank in RANKS.items():
        assert np.mean(values <= figure(found, "age", statistic)["value"]) == pytest.approx(rank, abs=0.03)
    assert figure(found, "age", "mean")["value"] == pytest.approx(centre, abs=spread / 5)


def test_with_no_schema_a_rare_level_is_other_and_not_missing():
    table = patients(4000).assign(seen=pd.date_range("2020-01-01", periods=4000).strftime("%Y-%m-%d"))
    table.loc[:5, "ward"] = [f"secret {number}" for number in range(6)]
    found = describe(table, by="outcome", epsilon=100)
    assert figure(found, "ward", "other")["value"] == pytest.approx(6, abs=2)
    assert figure(found, "ward", "missing")["high"] <= 3
    assert "2025-05" < figure(found, "seen", "median")["value"] < "2025-08"
    assert (found.to_dict()["groups"], "secret" in json.dumps(found.to_dict())) == (["no", "yes"], False)


def test_a_discovered_range_that_clips_draws_a_warning(monkeypatch):
    table = patients(4000).assign(age=np.linspace(0, 1200, 4000))
    assert describe(table, check=False).to_dict()["cautions"] == []
    monkeypatch.setattr(ranges, "_extent", lambda *_: 0.0)  # as if noise hid it, which leaves 0 to 1,024
    (caution,) = describe(table, check=False).to_dict()["cautions"]
    assert "'age' seem to lie beyond" in caution


def test_each_person_counts_once():
    table = patients(600).assign(who=["many"] * 400 + [f"p{row}" for row in range(200)])
    table.loc[:399, "ward"], table.loc[400:, "ward"] = ["north", "east"] * 200, "south"
    found = describe(table, schema=SCHEMA, person="who", mu=500, check=False)
    assert figure(found, None, "n")["value"] == 201
    assert figure(found, "ward", "share", "south")["value"] == pytest.approx(200 / 201, abs=1e-3)
    assert found.guarantee.unit == "person"


def test_rows_outside_the_named_groups_make_a_group_of_their_own():
    table = patients(3000)
    table.loc[:599, "ward"] = None
    found = describe(table, schema=SCHEMA, by="WARD")
    assert figure(found, None, "n", group="(other or missing)")["value"] == pytest.approx(600, abs=40)


@pytest.mark.parametrize("rows", [0, 1, 30])
@pytest.mark.parametrize(("kind", "declared"), [("count", True), ("survival", True), ("survival", False)])
def test_a_tiny_table_is_shown_as_lost_in_the_noise(tmp_path, rows, kind, declared):
    found = describe(cohort(rows), schema=schema_of(kind, declared), by="ward", epsilon=0.3, check=False)
    assert all(each["lost"] == (each["value"] is None) for each in found.figures)
    assert np.mean([each["lost"] for each in found.figures]) > 0.85
    assert ("lost in noise" in repr(found), "Most figures are lost" in str(found.to_dict())) == (True, True)
    for suffix in ("csv", "json", "html"):
        found.save(tmp_path / f"table.{suffix}")


def test_the_command_writes_each_format_for_one_charge(tmp_path):
    (table, schema), ledger = patient_files(tmp_path, 2000), Ledger.create(tmp_path / "ledger", epsilon=1)
    files = [tmp_path / f"one.{suffix}" for suffix in ("csv", "json", "html")]
    flags = "--schema", schema, "--by", "outcome", "--epsilon", 1, "--ledger", ledger.path, "--partition", "a"
    done = hushtab("describe", table, *flags, *(word for file in files for word in ("-o", file)))
    assert done.code == 0, done.err
    (entry,) = ledger.statement()["entries"]
    assert (entry["command"], entry["epsilon"], entry["partition"]) == ("describe", 1, "a")
    assert entry["outputs"] == [
        {"name": file.name, "sha256": hashlib.sha256(file.read_bytes()).hexdigest()} for file in files
    ]
    lines, content = list(csv.DictReader(files[0].read_text().splitlines())), json.loads(files[1].read_text())
    assert [float(line["low"]) for line in lines] == pytest.approx([f["low"] for f in content["figures"]])
    assert sum(content["spending"].values()) == pytest.approx(1)
    size, page = f"{content['figures'][0]['value']:,}", files[2].read_text("utf-8")
    assert (size in page, size in done.out, "owner's word" in page) == (True, True, True)
    assert hushtab("describe", table, *flags, "-o", tmp_path / "two.csv").code == 3
    assert not (tmp_path / "two.csv").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--schema patients.schema.json --by age -o t.csv", "--by takes a category"),
        ("--by nowhere -o t.csv", "nowhere"),
        ("--by ward --person ward -o t.csv", "cannot be groups"),
        ("--outcome number -o t.csv", "Name it with --target"),
        ("--target age --outcome number --by age -o t.csv", "--by takes a category"),
        ("-o t.txt", ".csv, .html or .json"),
        ("-o t.csv -o ./t.csv", "named twice"),
        ("-o t.html -o patients.csv", "never overwritten"),
        ("-o absent/t.csv", "Cannot write"),
    ],
)
def test_bad_input_costs_nothing(tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    (table, _), ledger = patient_files(tmp_path), Ledger.create("ledger", epsilon=1)
    before = sorted(tmp_path.iterdir())
    done = hushtab("describe", table, "--epsilon", 1, "--ledger", "ledger", *flags.split())
    assert (done.code, message in done.err) == (2, True), done.err
    assert (ledger.statement()["entries"], sorted(tmp_path.iterdir())) == ([], before)


def test_too_many_groups_are_refused():
    with pytest.raises(InputError, match="at most 20"):
        describe(patients(), schema=schema_with(ward={"values": list(range(21))}), by="ward")


def test_names_and_levels_stay_text(tmp_path):
    name, levels = "<script>$x^$", ["=1+1", "<img src=x>\x1b[2J"]
    table = cohort(2000).assign(**{name: levels * 1000})
    schema = Schema(**dict(schema_of("survival")) | {"columns": {name: {"values": levels}, "age": {}}})
    found = describe(table, schema=schema, by=name, check=False)
    for suffix in ("csv", "html"):
        found.save(tmp_path / f"table.{suffix}")
    page = (tmp_path / "table.html").read_text("utf-8")
    assert ("<script>" in page, "<img" in page, html.escape(name) in page) == (False, False, True)
    assert ",=1+1," not in (tmp_path / "table.csv").read_text("utf-8")
    assert "\x1b" not in repr(found)


def test_in_python_saving_tells_the_ledger_and_a_pickle_holds_only_the_figures(tmp_path):
    ledger = Ledger.create(tmp_path / "ledger", epsilon=1)
    found = describe(patients(), target="outcome", classes=["no", "yes"], ledger=ledger, purpose="A paper")
    found.save(tmp_path / "one.json")
    (entry,) = ledger.statement()["entries"]
    assert (entry["purpose"], entry["outputs"][0]["name"]) == ("A paper", "one.json")
    assert b"ledger" not in pickle.dumps(found)
    assert pickle.loads(pickle.dumps(found)).figures == found.figures


@pytest.mark.parametrize(("columns", "by"), [("a", None), ("ab", None), ("abcd", "a"), ("a", "a")])
def test_a_table_of_categories_alone_is_described(columns, by):
    table = {name: np.resize(["x", "y", "y", "y"], 4000) for name in columns}
    found = describe(table, by=by, epsilon=3)
    if by:
        assert figure(found, None, "n", group="x")["value"] == pytest.approx(1000, abs=40)
    else:
        assert figure(found, "a", "share", "x")["value"] == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize("code", [0, 9999, -999])
def test_a_code_beside_values_near_2000_is_not_clipped(code):
    values = np.where(np.arange(10_000) % 10 < 7, 1980 + np.arange(10_000) % 41, code)
    found = describe({"grant": values}, epsilon=3)
    assert figure(found, "grant", "mean")["value"] == pytest.approx(values.mean(), rel=0.02)
    assert figure(found, "grant", "median")["value"] == pytest.approx(np.median(values), abs=5)
    assert found.to_dict()["cautions"] == []


def test_a_rate_says_where_its_counts_were_clipped():
    table = {"claims": np.resize([0, 0, 0, 1], 4000), "years": np.ones(4000), "age": np.arange(4000) % 7}
    found = describe(table, target="claims", exposure="years", epsilon=3).to_dict()
    assert any("The rate counts at most" in caution for caution in found["cautions"])
