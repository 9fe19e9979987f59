import json
import shlex

import numpy as np
import pytest

from hushtab import load
from hushtab.audit import harden as search
from support.audits import clinic
from support.browser import open_page
from support.cli import hushtab
from support.seeded import seeded_secrets

QUICK = "--repeats", 2, "--references", 1, "--jobs", 1, "--attack-queries", 10


@pytest.fixture
def harden(tmp_path):
    data = tmp_path / "the clinic's.csv"
    clinic(400).assign(id=np.arange(400) // 2).to_csv(data, sep=";", index=False)

    def run(*flags):
        done = hushtab("harden", data, "--target", "outcome", "-o", tmp_path / "out", *QUICK, *flags)
        return done, None if done.code else json.loads((tmp_path / "out/harden.json").read_text())

    return run


@seeded_secrets()
def test_a_release_is_recommended_over_a_defence_that_leaks_and_its_command_runs(harden, tmp_path):
    flags = (
        "--model",
        "leaky-control",
        "--defences",
        "attention-dropout",
        "--epsilons",
        "0.5",
        "--classes",
        "no,yes",
    )
    done, report = harden(*flags, "--person", "id", "--by", "ward", "--separator", ";")
    dropout, winner = report["candidates"]
    assert (report["baseline"]["verdict"]["level"], dropout["acceptable"]) == ("high", False)
    assert "amia" not in dropout["attacks"]
    assert (report["recommended"], winner["kind"]) == (winner, "release")
    assert winner["confirmation"]["acceptable"]
    assert "not a private release" in done.out
    assert report["deploy"]["text"] in done.out
    assert hushtab(*shlex.split(report["deploy"]["text"])[1:]).code == 0
    guarantee = load(tmp_path / "out/model.hush").guarantee_
    assert (guarantee.epsilon, guarantee.unit) == (pytest.approx(0.5), "person")
    with open_page(tmp_path / "out/harden.html") as page:
        assert "Recommended: release at epsilon 0.5" in page.inner_text("main")
        assert page.inner_text("pre") == report["deploy"]["text"]


@pytest.mark.parametrize("flags", [(), ("--person", "id", "--classes", "yes,no", "--separator", ";")])
def test_the_lines_that_deploy_a_defence_run(harden, monkeypatch, flags):
    monkeypatch.setattr(search, "is_acceptable", lambda line, accept: line["kind"] == "defence")
    _, report = harden("--model", "leaky-control", "--defences", "leave-nearest-out", "--epsilons", 1, *flags)
    assert "10 queries about each person" in " ".join(report["advice"])
    names, new = {}, clinic(200, seed=1).assign(id=0)
    exec(report["deploy"]["text"], names)
    assert names["model"].defence.name == "leave-nearest-out"
    assert (names["model"].predict(new) == new["outcome"]).mean() > 0.58


def test_a_winner_that_fails_on_the_fresh_split_is_not_recommended(harden, monkeypatch, tmp_path):
    monkeypatch.setattr(search, "is_acceptable", lambda line, accept: "fresh" not in line["label"])
    done, report = harden("--model", "leaky-control", "--defences", "neighbour-kanon", "--epsilons", 1)
    assert (report["recommended"], report["deploy"]) == (None, None)
    for line in report["candidates"]:
        assert line["confirmation"]["attacks"] != line["attacks"]
    assert "Do not share the model" in done.out
    assert "Nothing can be recommended" in (tmp_path / "out/harden.html").read_text()


def test_what_a_moderate_leak_would_gain_is_named(harden, monkeypatch):
    monkeypatch.setattr(search, "is_acceptable", lambda line, accept: accept == "moderate")
    done, _ = harden("--model", "leaky-control", "--defences", "neighbour-kanon", "--epsilons", 0.01)
    assert "If a moderate leak will do, neighbour-kanon had" in done.out


@pytest.mark.parametrize(
    ("level", "upper", "bound", "doubts", "expected"),
    [
        ("low", 0.58, None, [], (True, True)),
        ("moderate", 0.65, None, [], (False, True)),
        ("moderate", 0.72, None, [], (False, False)),
        ("moderate", 0.65, None, ["copies"], (False, False)),
        ("high", 0.65, None, [], (False, False)),
        ("inconclusive", 0.65, None, [], (False, True)),
        ("inconclusive", 0.8, {"auc": 0.575, "exceeded_by": []}, [], (True, True)),
        ("inconclusive", 0.8, {"auc": 0.92, "exceeded_by": []}, [], (False, False)),
        ("low", 0.58, {"auc": 0.52, "exceeded_by": ["rmia"]}, [], (False, False)),
    ],
)
def test_a_leak_must_be_shown_to_be_small(level, upper, bound, doubts, expected):
    line = {"verdict": {"level": level, "auc_interval": [0.5, upper], "doubts": doubts}, "bound": bound}
    assert (search.is_acceptable(line, "low"), search.is_acceptable(line, "moderate")) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--model steered", "private release already"),
        ("--model forest --defences neighbour-kanon", "not an in-context model"),
        ("--model forest --defences noise", "no defence"),
        ("--model forest --epsilons 1,-1", "psilon"),
        ("--model forest --epsilon 1", "--epsilons"),
        ("--model forest --attacks rmia", "every attack"),
        ("--model forest --references 0", "1 pair or more"),
    ],
)
def test_bad_usage_exits_2(harden, tmp_path, arguments, message):
    done, _ = harden(*arguments.split())
    assert (done.code, message in done.err, (tmp_path / "out").exists()) == (2, True, False)
