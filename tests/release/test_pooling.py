import json
import math
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from hushtab import InputError, PrivateClassifier, PrivateRegressor, load, pool
from hushtab.privacy.guarantee import Guarantee, delta_for
from hushtab.privacy.sites import guarantee_across
from hushtab.release.manifest import Manifest
from support.cli import hushtab
from support.outcomes import cohort, schema_of
from support.patients import SCHEMA, WARDS, patients, schema_with
from support.seeded import seeded_secrets

FIXTURES, ROWS = Path(__file__).parent / "fixtures", patients(200, seed=9).drop(columns="outcome")


@pytest.fixture(scope="module")
@seeded_secrets()
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sites")
    for seed, (name, epsilon) in enumerate({"north": 1, "south": 3, "east&west": 1}.items()):
        PrivateClassifier(schema=SCHEMA, epsilon=epsilon).fit(patients(800, seed)).save(
            folder / f"{name}.hush"
        )
    assert hushtab("pool", *sorted(folder.glob("*.hush")), "-o", folder / "all.hush").code == 0
    return folder


def test_a_pool_is_a_release_like_any_other(folder, tmp_path):
    model, again = (
        load(folder / "all.hush"),
        pool([folder / f"{n}.hush" for n in ("east&west", "north", "south")]),
    )
    assert np.array_equal(model.predict_proba(ROWS), again.predict_proba(ROWS))
    assert model.effects() == again.effects()
    assert np.corrcoef(model.predict_proba(ROWS)[:, 1], ROWS["age"])[0, 1] > 0.9
    _, base, effects = model.explain(ROWS)
    assert softmax(base + effects.sum(axis=1), axis=1) == pytest.approx(model.predict_proba(ROWS))
    patients().to_csv(table := tmp_path / "rows.csv", index=False)
    assert hushtab("predict", folder / "all.hush", table).code == 0
    assert (
        json.loads(hushtab("evaluate", folder / "all.hush", table, "--json").out)["metrics"]["auc"]["value"]
        > 0.6
    )
    assert "at all 3 sites at once" in hushtab("export", folder / "all.hush", "--to", "sql", "-o", "-").out


def test_its_guarantee_is_for_someone_at_every_site_and_each_site_s_is_stated(folder, tmp_path):
    shown = json.loads(hushtab("inspect", folder / "all.hush", "--json").out)
    mus = [site["guarantee"]["mu"] for site in shown["sites"]]
    assert shown["format_version"] == 4
    assert shown["guarantee"]["mu"] == pytest.approx(math.hypot(*mus))
    assert shown["guarantee_by_sites"]["1"]["epsilon"] == pytest.approx(3)
    assert shown["guarantee_by_sites"]["2"]["mu"] == pytest.approx(math.hypot(*sorted(mus)[1:]))
    assert [site["name"] for site in shown["sites"]] == ["east&west.hush", "north.hush", "south.hush"]
    assert shown["sites"][2]["weight"] > shown["sites"][1]["weight"]
    text = hushtab("inspect", folder / "all.hush").out
    assert "for someone at one site only, epsilon 3 at" in text
    assert "north.hush" in text
    assert hushtab("inspect", folder / "all.hush", "--html", tmp_path / "card.html").code == 0
    page = (tmp_path / "card.html").read_text("utf-8")
    assert all(each in page for each in ("east&amp;west.hush", "one site only", "any 2 sites", "all 3 sites"))


def test_a_manifest_that_claims_one_site_s_guarantee_for_all_is_refused(folder):
    manifest = load(folder / "all.hush")._release.manifest
    with pytest.raises(ValueError, match="claims more"):
        Manifest(**dict(manifest) | {"guarantee": manifest.guarantee_at(1)})


def test_guarantees_of_unlike_sites_compose_safely():
    row, person = (
        Guarantee.request(epsilon=1),
        Guarantee.request(epsilon=1, unit="person", discovers_keys=True),
    )
    replacing = Guarantee.request(epsilon=2, delta=1e-7, adjacency="replace-one")
    assert guarantee_across([row] * 4, 4).mu == pytest.approx(2 * row.mu)
    assert guarantee_across([person] * 3, 3).extra_delta == pytest.approx(3 * person.extra_delta)
    assert guarantee_across([person] * 3, 3).unit == "person"
    mixed = guarantee_across([row, person], 1)
    assert (mixed.unit, mixed.mu, mixed.extra_delta) == ("row", 2 * person.mu, 2 * person.extra_delta)
    assert guarantee_across([replacing, row], 2).adjacency == "add-remove"
    for count in (1, 2, 3):
        held = guarantee_across([row, person, replacing], count)
        assert delta_for(held.mu, held.epsilon) + held.extra_delta <= held.delta


def test_pooling_a_pool_is_about_pooling_its_sites(folder):
    north, south, east = (folder / f"{name}.hush" for name in ("north", "south", "east&west"))
    nested, flat = pool(pool(north, south), east), pool(north, south, east)
    assert nested.guarantee_ == flat.guarantee_
    assert [site.weight for site in nested.sites_] == pytest.approx([s.weight for s in flat.sites_], abs=0.01)
    assert np.abs(nested.predict_proba(ROWS) - flat.predict_proba(ROWS)).mean() < 0.005


def test_one_release_given_twice_is_refused_under_any_name_and_inside_a_pool(folder, tmp_path):
    north, copy = folder / "north.hush", tmp_path / "copy.hush"
    load(north).save(copy, about={"dataset": "another"})
    for given in ((north, north), (north, folder / "south.hush", copy), (folder / "all.hush", copy)):
        done = hushtab("pool", *given, "-o", tmp_path / "out.hush")
        assert (done.code, "same release" in done.err) == (2, True)
    assert list(tmp_path.iterdir()) == [copy]
    with pytest.raises(InputError, match="same release"):
        pool(load(north), north)


@pytest.mark.parametrize(
    ("schema", "named"),
    [
        (schema_with(age={"min": 0, "max": 100}, ward={"values": WARDS}), "column 'age'"),
        (schema_with(age={"min": 0, "max": 120}, ward={"values": WARDS[::-1]}), "column 'ward'"),
        (schema_with(ward={"values": WARDS}, age={"min": 0, "max": 120}), "order"),
        (schema_with(age={"min": 0, "max": 120}), "column 'ward'"),
        (SCHEMA.changed(classes=["yes", "no"]), "classes"),
    ],
)
def test_another_schema_is_refused_with_the_difference(folder, schema, named):
    with pytest.raises(InputError, match=f"schemas differ in .*{named}"):
        pool(folder / "north.hush", PrivateClassifier(schema=schema).fit(patients()))


def test_other_bad_input_is_refused_and_no_release_is_replaced(folder, tmp_path):
    north, south = folder / "north.hush", shutil.copy(folder / "south.hush", tmp_path)
    assert "at least two" in hushtab("pool", north, "-o", tmp_path / "out.hush").err
    assert (
        "Only steered" in hushtab("pool", north, FIXTURES / "format-1-privtab.hush", "-o", tmp_path / "o").err
    )
    assert "never overwritten" in hushtab("pool", north, south, "-o", south).err
    with pytest.raises(InputError, match="not a DataFrame"):
        pool(north, ROWS)


@seeded_secrets()
def test_what_the_sites_discovered_is_joined():
    def table(seed, wards, older):
        rows, rng = patients(1500, seed), np.random.default_rng(seed)
        ward = rng.choice(wards, len(rows))
        ill = rng.random(len(rows)) < np.where(ward == "south", 0.85, 0.2)
        return rows.assign(age=rows["age"] + older, ward=ward, outcome=np.where(ill, "yes", "no"))

    schema, tables = (
        schema_with(age={}, ward={}),
        [table(0, ["north", "south"], 0), table(1, ["south", "west"], 300)],
    )
    sites = [PrivateClassifier(schema=schema, epsilon=5).fit(each) for each in tables]
    model = pool(sites)
    assert set(model.schema_.columns["ward"].values) == {"north", "south", "west"}
    assert model.schema_.columns["age"].max == sites[1].schema_.columns["age"].max
    north, south, west = model.predict_proba(pd.DataFrame({"age": 80, "ward": ["north", "south", "west"]}))[
        :, 1
    ]
    assert max(north, west) < 0.4 < 0.7 < south


def test_a_stored_pool_still_gives_the_same_effects():
    expected = json.loads((FIXTURES / "format-4-pooled.json").read_text())["effects"]
    for found, stored in zip(load(FIXTURES / "format-4-pooled.hush").effects(), expected, strict=True):
        assert found == stored | {
            key: pytest.approx(stored[key], rel=1e-4) for key in ("effect", "low", "high")
        }


@pytest.mark.filterwarnings("ignore:Column")
@seeded_secrets()
def test_older_releases_pool_without_intervals():
    older = load(FIXTURES / "format-1-steered.hush")
    rows = pd.concat([pd.read_csv(FIXTURES / "rows.csv")] * 20, ignore_index=True)
    newer = PrivateClassifier(schema=older.schema_, epsilon=0.1, check=False).fit(rows, older.predict(rows))
    model = pool(older, newer)
    assert {record["low"] for record in model.effects()} == {None}
    assert model.sites_[0].weight > 0.9
    assert model.predict_proba(rows) == pytest.approx(older.predict_proba(rows), abs=0.1)


def test_each_site_s_person_column_and_skipped_check_outlive_a_second_pooling(tmp_path):
    def site(seed, person, check=True):
        table = patients(400, seed).assign(**{person: range(400)})
        return PrivateClassifier(schema=SCHEMA, person=person, check=check).fit(table)

    inner = pool(site(0, "patient"), site(1, "visit", check=False))
    pool(inner, site(2, "patient")).save(tmp_path / "all.hush")
    assert hushtab("inspect", tmp_path / "all.hush", "--html", tmp_path / "card.html").code == 0
    page = (tmp_path / "card.html").read_text("utf-8")
    for said in ("<code>visit</code>", "differently named columns", "A site skipped", "Some sites checked"):
        assert said in page


def test_the_caution_of_mixed_links_outlives_a_second_pooling():
    def site(kind, seed):
        table = cohort(seed=seed)
        return PrivateRegressor(schema=schema_of("cost"), epsilon=10).fit(table.assign(cost=table[kind]))

    def cautions(model):
        return ["ratios and others differences" in each for each in model._release.manifest.cautions].count(
            True
        )

    with seeded_secrets():
        ratios, differences = ([site(kind, seed) for seed in (0, 1)] for kind in ("cost", "pressure"))
    assert (ratios[0].link_, differences[0].link_) == ("log", "identity")
    mixed = pool(ratios[0], differences[0])
    alike = ratios[1] if mixed.link_ == "log" else differences[1]
    assert [cautions(each) for each in (pool(ratios), mixed, pool(mixed, alike))] == [0, 1, 1]
