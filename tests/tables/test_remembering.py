"""A release's own file, and other people's, through `predict`."""

import datetime as dt
import io
import json

import numpy as np
import pandas as pd
import pytest

from hushtab import InputError, load
from support.cli import hushtab
from support.risks import RELEASE, classifier, risks
from support.seeded import seeded_secrets

LEVEL, OUTCOME = risks()
TABLE = pd.DataFrame(
    {
        "lab": (1 + 8 * LEVEL).round(3),
        "seen": [dt.date(2024, 1, 1) + dt.timedelta(day % 365) for day in range(2000)],
        "rate": np.random.default_rng(1).integers(5, 90, 2000) / 100,
        "ward": np.where(LEVEL > 0.5, "north", "south"),
        "outcome": OUTCOME,
    }
)


def written(path, dates="%d/%m/%Y", table=TABLE, **how):
    table = table.assign(seen=pd.to_datetime(table.seen))
    table.to_csv(path, index=False, date_format=dates, float_format="%.3f", **how)
    return path


@pytest.fixture(scope="module")
@seeded_secrets()
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("remembered")
    own, flags = (
        written(folder / "own.tsv", sep="\t", decimal=","),
        ("--decimal", "comma", "--date-order", "dmy"),
    )
    done = hushtab("release", own, *RELEASE, *flags, "-o", folder / "model.hush")
    assert all(text in done.err for text in ("How each column is read", "seen  date"))
    return folder / "model.hush"


def predicted(model, path, *flags):
    done = hushtab("predict", model, path, *flags)
    assert done.code == 0, done.err
    return pd.read_csv(io.StringIO(done.out)).proba_yes.to_numpy()


def test_inspect_shows_the_flags_and_each_column(model):
    assert all(
        text in hushtab("inspect", model).out for text in ("--decimal comma --date-order dmy", "lab   number")
    )
    assert json.loads(hushtab("inspect", model, "--json").out)["reading"]["date_order"] == "dmy"


def test_the_own_file_and_any_clear_one_predict_alike_in_both_interfaces(model, tmp_path):
    expected = load(model).predict_proba(TABLE)[:, 1]
    for path in (model.with_name("own.tsv"), written(tmp_path / "clear.csv", "%Y-%m-%d")):
        assert predicted(model, path) == pytest.approx(expected)
        assert load(model).predict_proba(path)[:, 1] == pytest.approx(expected)


@pytest.mark.parametrize("how", [{"sep": "\t", "decimal": ","}, {"decimal": ","}, {}])
def test_a_file_with_no_evidence_is_read_the_way_that_fits_the_range(model, tmp_path, how):
    few = TABLE[:3].assign(rate=None)
    expected = load(model).predict_proba(few)[:, 1]
    assert predicted(model, written(tmp_path / "few.csv", table=few, **how)) == pytest.approx(expected)


def test_dates_that_contradict_the_release_need_the_flag(model, tmp_path):
    american, expected = written(tmp_path / "us.csv", "%m/%d/%Y"), load(model).predict_proba(TABLE)
    assert "--date-order" in hushtab("predict", model, american).err
    with pytest.raises(InputError, match="date_order="):
        load(model).predict(american)
    for data in (american, pd.read_csv(american)):
        assert load(model).predict_proba(data, date_order="mdy") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rate": [f"{100 * rate:.0f}%" for rate in TABLE.rate]}, "12% is read as 12"),
        ({"lab": 1000 * TABLE.lab}, "would be clipped"),
        ({"ward": TABLE.ward.str[0]}, "levels that the schema does not list"),
        ({"lab": np.where(LEVEL < 0.7, "", "pending")}, "cannot be read as a number"),
    ],
)
def test_a_column_that_is_mostly_misread_is_refused_unless_the_user_insists(model, tmp_path, change, cause):
    path = written(tmp_path / "new.csv", "%Y-%m-%d", TABLE.assign(**change))
    done = hushtab("predict", model, path, "-o", tmp_path / "out.csv")
    assert (done.code, cause in done.err, (tmp_path / "out.csv").exists()) == (2, True, False)
    with pytest.raises(InputError, match=cause):
        load(model).predict(path)
    assert len(predicted(model, path, "--no-check")) == 2000


@seeded_secrets()
def test_fractions_are_refused_by_a_model_of_per_cents():
    fitted = classifier().fit({"rate": [f"{100 * rate:.1f}%" for rate in LEVEL]}, OUTCOME)
    with pytest.raises(InputError, match=r"holds 0\.12"):
        fitted.predict({"rate": LEVEL})


def test_a_small_table_predicts_itself_whatever_discovery_missed():
    table = TABLE[:150].assign(lab=-TABLE.lab)
    for epsilon in (0.1, 0.5, 1, 2):
        assert len(classifier(epsilon=epsilon).fit(table, "outcome").predict(table)) == 150


def test_a_remembered_sheet_settles_only_a_doubt(tmp_path):
    table = TABLE[["lab", "outcome"]][:300]
    with pd.ExcelWriter(tmp_path / "own.xlsx") as book:
        table[:2].to_excel(book, sheet_name="Summary", index=False)
        table.to_excel(book, sheet_name="Data", index=False)
    table[:7].to_excel(tmp_path / "other.xlsx", sheet_name="New", index=False)
    fitted = classifier().fit(tmp_path / "own.xlsx", "outcome", sheet="Data")
    assert [len(fitted.predict(tmp_path / name)) for name in ("own.xlsx", "other.xlsx")] == [300, 7]
