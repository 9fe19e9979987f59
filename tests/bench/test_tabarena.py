"""The loader, through scikit-learn's own reader, on a cache laid out as OpenML's answers are."""

import gzip
import hashlib
import json
from urllib.error import URLError

import numpy as np
import pytest
from sklearn.datasets import _openml

from hushtab.bench.tabarena import DATA_IDS
from hushtab.bench.tables import read_tables
from hushtab.tables.layout import Layout, Levels, Range
from support.cli import hushtab

ROWS = 60


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    def offline(*_, **__):
        raise URLError("offline")

    monkeypatch.setattr(_openml, "urlopen", offline)
    monkeypatch.setattr(_openml.time, "sleep", lambda _: None)
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path / "cache"))
    return tmp_path / "cache" / "openml" / "openml.org"


def put_in_cache(cache, data_id, label_type, labels):
    types = {"size": "REAL", "colour": "{None,red,unused}", "constant": "REAL", "quality": label_type}
    sizes, colours = [0, "?", *np.arange(2, ROWS) / 2], ["None", "red", "?"] * (ROWS // 3)
    lines = map("{},{},7,{}".format, sizes, colours, np.repeat(labels, ROWS // len(labels)))
    header = ["@RELATION invented", *(f"@ATTRIBUTE {name} {kind}" for name, kind in types.items()), "@DATA"]
    arff = "\n".join([*header, *lines, ""]).encode()
    about = {"name": "invented", "version": "1", "status": "active", "format": "ARFF", "description": ""}
    about |= {"url": f"file:///data/{data_id}.arff", "md5_checksum": hashlib.md5(arff).hexdigest()}
    features = [
        {"index": str(index), "name": name, "data_type": "nominal" if "{" in kind else "numeric"}
        | {"is_target": str(name == "quality").lower(), "is_ignore": "false", "is_row_identifier": "false"}
        | {"number_of_missing_values": "0"}
        for index, (name, kind) in enumerate(types.items())
    ]
    qualities = [{"name": "NumberOfInstances", "value": str(ROWS)}]
    answers = {
        f"api/v1/json/data/{data_id}": {"data_set_description": about},
        f"api/v1/json/data/features/{data_id}": {"data_features": {"feature": features}},
        f"api/v1/json/data/qualities/{data_id}": {"data_qualities": {"quality": qualities}},
    }
    files = {name: json.dumps(answer).encode() for name, answer in answers.items()}
    for name, content in (files | {f"data/{data_id}.arff": arff}).items():
        (cache / name).parent.mkdir(parents=True, exist_ok=True)
        (cache / f"{name}.gz").write_bytes(gzip.compress(content))


def bench(tmp_path, only):
    arguments = ["--methods", "logistic", "--epsilons", 1, "--splits", 1, "-o", tmp_path / "out"]
    return hushtab("bench", tmp_path / "tables", "--tabarena", "--only", only, *arguments)


def test_there_are_33_different_tables():
    assert len(set(DATA_IDS.values())) == 33


def test_cached_tables_are_converted_and_scored(cache, tmp_path):
    put_in_cache(cache, DATA_IDS["churn"], "{No,Yes}", ["No", "Yes"])
    put_in_cache(cache, DATA_IDS["wine-quality"], "REAL", [5, 6, 7])
    assert bench(tmp_path, "churn,wine-quality").code == 0
    churn, wine = read_tables(tmp_path / "tables")
    assert churn.split(0)[0].layout == Layout((Range(0, 29.5), Levels(2)), 2)
    np.testing.assert_array_equal(churn.x[:3], [[0, 0], [np.nan, 1], [1, np.nan]])
    assert np.bincount(wine.y).tolist() == [20, 20, 20]
    assert "Fetching" not in bench(tmp_path, "churn").err


@pytest.mark.filterwarnings("ignore:A network error")
@pytest.mark.parametrize(("only", "message"), [("heloc", "Cannot fetch heloc"), ("iris", "no table 'iris'")])
def test_a_table_that_cannot_be_had_gets_a_clear_error(tmp_path, only, message):
    outcome = bench(tmp_path, only)
    assert (outcome.code, message in outcome.err) == (2, True)
