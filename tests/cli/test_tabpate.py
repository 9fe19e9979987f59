import csv
import io
import json
import pickle
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from hushtab import Schema, load
from hushtab.methods.tabpate.export import write_context
from hushtab.release.file import read_release
from hushtab.tables.encode import read_encoded
from hushtab.tables.read.source import open_table
from support.cli import hushtab
from support.seeded import seeded_secrets

COLUMNS = {
    "age": {"min": 0, "max": 100},
    "ward": {"values": ["north", "south, upper"]},
    "seen": {"min": "2020-01-01", "max": "2021-01-01"},
}


def write_patients(path, rows, seed):
    rng = np.random.default_rng(seed)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*COLUMNS, "ill"])
        for age in rng.uniform(0, 100, rows):
            ward = rng.choice([*COLUMNS["ward"]["values"], ""])
            writer.writerow([age, ward, f"2020-0{rng.integers(1, 10)}-15", "yes" if age > 60 else "no"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tabpate")
    write_patients(folder / "private.csv", 900, 0)
    write_patients(folder / "public.csv", 40, 1)
    Schema(target="ill", classes=["no", "yes"], columns=COLUMNS).save(folder / "schema.json")
    return folder


@pytest.fixture(autouse=True)
def inside(folder, monkeypatch):
    monkeypatch.chdir(folder)
    with seeded_secrets():
        yield


def release(name, *flags):
    made = hushtab("release", "private.csv", "--schema", "schema.json", "--mu", 5, "-o", name, *flags)
    assert made.code == 0, made.err
    return made


def test_release_predict_inspect_and_export():
    release("a.hush", "--method", "tabpate", "--teachers", 30, "--max-queries", 120, "--holdout", 0.05)
    predicted = list(csv.DictReader(io.StringIO(hushtab("predict", "a.hush", "public.csv").out)))
    _, truth = read_encoded(open_table("public.csv"), Schema.load("schema.json"))
    assert (
        np.mean([row["prediction"] == ["no", "yes"][y] for row, y in zip(predicted, truth, strict=True)])
        > 0.7
    )
    assert json.loads(hushtab("inspect", "a.hush", "--json").out)["spending"]["votes"] > 0.7
    assert re.search(r"(?s)teachers +30\n.*threshold.*noise on each", hushtab("inspect", "a.hush").out)
    assert hushtab("inspect", "a.hush", "--html", "card.html").code == 0
    model = load("a.hush")
    chances = model.predict_proba("public.csv")
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_proba("public.csv"), chances)

    assert hushtab("tabpate", "export", "a.hush", "-o", "context.csv").code == 0
    made = read_release("a.hush")
    x, y = read_encoded(open_table("context.csv"), made.schema)
    assert np.array_equal(x[:, :2], made.model.x[:, :2], equal_nan=True)
    assert x[:, 2] == pytest.approx(made.model.x[:, 2], abs=0.5)
    assert np.array_equal(y, made.model.y)
    assert hushtab("tabpate", "export", "a.hush", "-o", "a.hush").code == 2


def test_promptpate_labels_the_public_rows():
    assert (
        "copied into the release" in release("b.hush", "--method=tabpate", "--public-queries=public.csv").err
    )
    public, _ = read_encoded(open_table("public.csv"), Schema.load("schema.json"))
    context = read_release("b.hush").model.x
    assert len(context) > 10
    assert read_release("b.hush").model.holds_public_rows
    assert np.isin(context[:, 0], public[:, 0]).all()


def test_public_rows_may_come_from_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("public.csv").read_bytes())))
    release("piped.hush", "--method=tabpate", "--public-queries=-")
    assert len(read_release("piped.hush").model.x) > 10


def test_other_releases_have_no_rows_to_export():
    release("c.hush")
    refused = hushtab("tabpate", "export", "c.hush")
    assert (refused.code, refused.out) == (2, "")
    assert "steered release" in refused.err


def test_exported_text_stays_text():
    schema = Schema(target="y", classes=["@a", "b"], columns={"=x": {"values": ["=1+1"], "buckets": 2}})
    write_context(np.array([[0], [2], [np.nan]]), np.array([0, 1, 1]), schema, stream := io.BytesIO())
    assert stream.getvalue().decode().splitlines() == ["'=x,y", "'=1+1,'@a", "(bucket 1),b", ",b"]


def test_answers_are_charged_and_then_refused(folder):
    assert hushtab("budget", "init", "ledger", "--mu", 6).code == 0
    command = ["tabpate", "answer", "private.csv", "public.csv", "--schema=schema.json", "--ledger=ledger"]
    assert hushtab(*command, "--mu", 5, "-o", "public.csv").code == 2  # before any spend
    first = hushtab(*command, "--mu", 5)
    assert first.code == 0, first.err
    header, *labels = first.out.split()
    _, truth = read_encoded(open_table("public.csv"), Schema.load("schema.json"))
    assert header == "prediction"
    assert np.mean((np.array(labels) == "yes") == truth) > 0.7
    assert hushtab(*command, "--mu", 5, "-o", "answers.csv").code == 3
    assert not (folder / "answers.csv").exists()
