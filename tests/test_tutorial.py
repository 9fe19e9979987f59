"""The tutorial and the README's study run as they are written."""

import csv
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from hushtab import load
from support.cli import hushtab
from support.seeded import seeded_secrets

ROOT = Path(__file__).parents[1]
TUTORIAL, README = ((ROOT / name).read_text(encoding="utf-8") for name in ("docs/tutorial.md", "README.md"))


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page)


def run_commands(page):
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("hushtab "):
            arguments = shlex.split(line, comments=True)[1:]
            done = hushtab(*arguments, *(["--seconds", "2"] if arguments[0] == "plan" else []))
            assert done.code == 0, (line, done.err)


@pytest.fixture(autouse=True)
def cohort(tmp_path, monkeypatch):
    pytest.importorskip("sksurv")
    monkeypatch.chdir(tmp_path)
    exec(*blocks(TUTORIAL, "python"))
    for name, text in re.findall(r"(?s)`([\w.]+\.json)`:\n\n```json\n(.*?)```", TUTORIAL):
        Path(name).write_text(text, encoding="utf-8")


@seeded_secrets()
def test_the_tutorial_ends_with_a_good_model_at_the_partner_and_a_spent_ledger():
    run_commands(TUTORIAL)
    statement = json.loads(hushtab("budget", "show", "study.ledger", "--json").out)
    assert len(statement["entries"]) == 2
    assert statement["remaining"]["epsilon"] < 1
    assert load("model.hush").holdout_score_.concordance.value == pytest.approx(0.79, abs=0.1)
    for model in ("model.hush", "both.hush"):
        found = json.loads(hushtab("evaluate", model, "partner.csv", "--json").out)
        assert found["metrics"]["concordance"]["value"] > 0.78
    if shutil.which("Rscript"):
        Path("partner.R").write_text(*blocks(TUTORIAL, "r"), encoding="utf-8")
        printed = subprocess.run(["Rscript", "partner.R"], capture_output=True, text=True, check=True).stdout
        first = next(csv.DictReader(Path("predictions.csv").read_text(encoding="utf-8").splitlines()))
        in_r = float(printed.splitlines()[-6].split()[-1])
        assert in_r == pytest.approx(float(first["risk_at_1825"]), abs=1e-5)


def test_the_readmes_study_runs():
    run_commands(README.partition("## How well")[0])
    assert "hush_predict" in Path("model.R").read_text(encoding="utf-8")
