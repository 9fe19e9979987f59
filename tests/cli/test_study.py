import json

import pytest

from support.audits import clinic
from support.cli import hushtab


@pytest.fixture
def study(tmp_path):
    clinic(300).to_csv(tmp_path / "clinic.csv", index=False)

    def run(kind, *flags):
        done = hushtab(
            "study", kind, tmp_path / "clinic.csv", "--target", "outcome", "-o", tmp_path,
            "--repeats", 1, "--references", 1, *flags,
        )  # fmt: skip
        if done.code:
            return done
        results = json.loads((tmp_path / "study.json").read_text())["results"]
        page = (tmp_path / "study.html").read_text()
        assert all(line["label"] in page and line["label"] in done.out for line in results)
        return results

    return run


def test_the_grid_covers_k_by_alpha_and_leaves_out_what_cannot_fit(study):
    defences = "uniform-kanon,neighbour-kanon"
    results = study("grid", "--model", "leaky-control", "--defences", defences, "--attacks", "amia")
    aucs = {tuple(line["settings"].values()): line["attacks"]["amia"]["auc"] for line in results}
    assert len(aucs) == 1 + 9 + 2
    for k in (3, 5, 10):
        assert aucs["uniform-kanon", k, 0] < aucs["uniform-kanon", k, 0.5] < aucs[()]


def test_context_sizes(study):
    results = study("context", "--model", "leaky-control", "--shares", "0.05,0.5,1")
    assert [line["settings"]["context_rows"] for line in results] == [56, 112]
    assert list(results[0]["attacks"]) == ["rmia", "attack-p", "amia"]


def test_more_columns_leak_more(study):
    results = study("columns", "--model", "leaky-control")
    assert [line["settings"]["columns"] for line in results] == [1, 2, 4, 8, 9]
    assert results[0]["attacks"]["amia"]["auc"] < 0.7 < 0.9 < results[-1]["attacks"]["amia"]["auc"]


def test_fine_tuning_icl(study):
    results = study("fine-tuning", "--steps", 2)
    assert [list(line["attacks"]) for line in results] == [["rmia", "confidence-shift"]] * 2 + [
        ["rmia", "amia"]
    ] * 2
    assert results[1]["confidence_shift"]["members"] != 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("grid --model forest", "not an in-context model"),
        ("grid --defences noise", "no defence"),
        ("grid --steps 3", "fine-tuning study"),
        ("context --shares 0.5,2", "up to 1"),
        ("context --shares nan", "up to 1"),
        ("columns --columns 10", "from 1 to 9"),
        ("fine-tuning --learning-rate 0", "positive"),
    ],
)
def test_bad_usage_exits_2(study, arguments, message):
    done = study(*arguments.split())
    assert done.code == 2
    assert message in done.err
