import json

import pytest

from hushtab.audit.studies.amia_paper import CHECKPOINTS
from hushtab.audit.studies.fine_tuning import Schedule
from support.audits import clinic
from support.checkpoints import tiny_checkpoint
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


def paper_table(folder, name, frame):
    frame.to_csv(folder / f"{name}.csv", index=False)
    schema = folder / f"{name}.schema.json"
    assert (
        hushtab("schema", folder / f"{name}.csv", "--target", "outcome", "--public", "-o", schema).code == 0
    )


def test_the_papers_tables_are_rerun_beside_its_figures(tmp_path):
    for model in ("tabpfn", "tabicl", "tabdpt"):
        pytest.importorskip(model)
        tiny = tiny_checkpoint("tabpfn_v2_6" if model == "tabpfn" else model, tmp_path)
        tiny.rename(tmp_path / CHECKPOINTS[model].file)
    paper_table(tmp_path, "student-dropout", clinic(64).iloc[:, -4:])
    done = hushtab("study", "paper", tmp_path, "--weights", tmp_path, "--repeats", 1, "-o", tmp_path / "out")
    assert done.code == 0, done.err
    report = json.loads((tmp_path / "out/study.json").read_text())
    lines = {line["label"]: line for line in report["results"]}
    assert (len(lines), list(report["left_out"]), report["protocol"]["references"]) == (6, ["real-tabpfn"], 1)
    tabdpt = lines["student-dropout, tabdpt"]
    assert list(tabdpt["attacks"]) == ["rmia", "lira", "attack-p", "amia"]
    assert f"{tabdpt['attacks']['rmia']['auc']:.3f}  0.975" in done.out
    assert lines["student-dropout, tabicl, targeted-kanon"]["paper"] == {"flagged": 0.57}
    assert "paper: 0.975" in (tmp_path / "out/study.html").read_text()


def test_the_paper_study_cuts_locations_to_ten_classes_and_fine_tunes_on_purchases(tmp_path, monkeypatch):
    pytest.importorskip("tabdpt")
    monkeypatch.setattr(Schedule.__init__, "__defaults__", (2, 1e-4))
    tiny_checkpoint("tabdpt", tmp_path).rename(tmp_path / CHECKPOINTS["tabdpt"].file)
    paper_table(tmp_path, "locations", clinic(144).assign(outcome=list("abcdefghijkl") * 12))
    paper_table(tmp_path, "purchases10", clinic(100))
    flags = "--model", "tabdpt", "--weights", tmp_path, "--repeats", 1, "-o", tmp_path
    done = hushtab("study", "paper", tmp_path, *flags)
    assert "first 10 classes of locations: 120 rows" in done.err
    last = json.loads((tmp_path / "study.json").read_text())["results"][-1]
    assert (last["label"], last["paper"]["rmia"]) == ("purchases10, tabdpt, context rows, after", 0.54)


def test_the_paper_study_says_what_it_lacks(tmp_path):
    def refusal(*flags):
        done = hushtab("study", "paper", tmp_path, "-o", tmp_path / "out", *flags)
        assert done.code == 2
        return done.err

    assert "none of the paper's tables" in refusal()
    paper_table(tmp_path, "locations", clinic(60))
    assert "--weights hub" in refusal()
    assert "None of the models" in refusal("--weights", tmp_path, "--model", "tabicl")
    assert "no model 'icl'" in refusal("--model", "icl")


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
