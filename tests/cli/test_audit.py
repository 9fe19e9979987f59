import json
import re

import pandas as pd
import pytest

from hushtab import cluster
from hushtab.reports import audit as pages
from support.audits import clinic
from support.cli import hushtab
from support.cluster import dead_address, local_cluster

QUICK = ("--repeats", 2, "--references", 1, "--jobs", 1, "--no-compare")


@pytest.fixture
def table(tmp_path):
    frame = clinic(200)
    frame.loc[0, "outcome"] = None
    frame.to_csv(tmp_path / "clinic.csv", index=False, sep=";")
    return tmp_path / "clinic.csv"


def test_a_forest_audit_writes_the_documented_keys_and_only_aggregates(table, tmp_path):
    folder = tmp_path / "new" / "audit"
    done = hushtab(
        "audit", table, "--target", "outcome", "--model", "forest", "-o", folder, *QUICK[:-1],
        "--attacks", "rmia,lira,attack-p", "--row-risks", folder / "risks.csv",
    )  # fmt: skip
    assert done.code == 0, done.err
    assert "Leakage: high" in done.out
    assert sorted(path.name for path in folder.iterdir()) == ["report.html", "report.json", "risks.csv"]
    report = json.loads((folder / "report.json").read_text())
    for name in ("rmia", "lira", "attack-p"):
        assert {"auc", "auc_sd", "tpr_at_fpr", "seconds"} <= set(report["attacks"][name])
    assert report["attacks"]["rmia"]["tpr_at_fpr"]["0.01"] is None
    assert report["utility"]["gap"] == pytest.approx(1 - report["utility"]["accuracy"])
    assert report["rows"]["unlabelled"] == 1
    assert report["private_release"]["method"] == "steered"
    assert longest_list(report) <= 60 < report["rows"]["members"]

    risks = pd.read_csv(folder / "risks.csv")
    assert list(risks.columns) == ["row", "rmia", "lira", "attack-p"]
    assert risks["row"].between(2, 200).all()
    assert risks["rmia"].mean() == pytest.approx(report["attacks"]["rmia"]["auc"], abs=0.03)


def longest_list(value):
    if isinstance(value, dict):
        return max(map(longest_list, value.values()), default=0)
    return len(value) if isinstance(value, list) else 0


def test_a_defence_reports_before_and_after_and_a_failed_run_resumes(table, tmp_path, monkeypatch):
    folder = tmp_path / "audit"
    command = ["audit", table, "--target", "outcome", "--model", "leaky-control", "-o", folder, *QUICK]
    command += ["--defence", "targeted-kanon", "--k", 3, "--quantile", 0.1]

    def disk_full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(pages, "write_report", disk_full)
        assert hushtab(*command).code == 2
    monkeypatch.setattr("hushtab.audit.targets.leaky.LeakyControl.condition", None)  # so nothing is refitted
    done = hushtab(*command)
    assert done.code == 0, done.err
    assert "Resuming" in done.err
    assert not (folder / "unfinished").exists()
    report = json.loads((folder / "report.json").read_text())
    defended = report["defended"]
    assert defended["parameters"] == {"k": 3, "alpha": 0, "quantile": 0.1}
    assert set(defended["attacks"]) == {*report["attacks"], "nudged", "adaptive"}
    assert defended["accuracy_lost"] == report["utility"]["accuracy"] - defended["utility"]["accuracy"]
    assert 0.45 <= defended["flagged"]["share_of_queries"] < 0.7


def test_a_cluster_fits_the_models_and_gives_the_same_figures(table, tmp_path, monkeypatch):
    def auc(*flags):
        done = hushtab(
            "audit", table, "--target", "outcome", "--model", "forest", "--attacks", "rmia",
            "-o", tmp_path, *QUICK, *flags,
        )  # fmt: skip
        assert done.code == 0, done.err
        return json.loads((tmp_path / "report.json").read_text())["attacks"]["rmia"]["auc"]

    here, address = auc(), local_cluster().scheduler_address
    monkeypatch.setattr("sklearn.ensemble.RandomForestClassifier.fit", None)  # in this process only
    assert auc("--scheduler", address) == here


def test_an_unreachable_cluster_is_refused(table, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0.2)
    with dead_address() as address:
        flags = ["--model", "forest", "--scheduler", address, "-o", tmp_path / "audit"]
        done = hushtab("audit", table, "--target", "outcome", *flags)
    assert (done.code, "Cannot reach" in done.err) == (2, True)
    assert list(tmp_path.iterdir()) == [table]


def test_predictions_are_audited_with_no_model(tmp_path):
    lines = [f"{0.9 if row % 2 else 0.6},{0.1 if row % 2 else 0.4},a,{row % 2}" for row in range(60)]
    (tmp_path / "p.csv").write_text("\n".join(["proba_a,proba_b,label,member", *lines]))
    done = hushtab("audit", tmp_path / "p.csv", "--target", "label", "--member", "member", "-o", tmp_path)
    assert "AUC 1.000 by attack-p" in done.out
    assert "only a weak attack" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "--model"),
        ("--model oak", "forest, lightgbm"),
        ("--model forest --attacks amia", "in-context"),
        ("--model forest --attacks guess", "attack-p"),
        ("--model forest --attacks ,", "--attacks"),
        ("--model forest --attacks rmia --references 0", "reference models"),
        ("--model forest --defence targeted-kanon", "edits attention"),
        ("--model forest --k 3", "--k needs --defence"),
        ("--model forest --rows 20", "at least 40"),
        ("--model forest --weights w", "takes no weights"),
        ("--model steered --weights w", "takes no weights"),
        ("--model forest --row-risks DATA", "would be lost"),
        ("--model forest --row-risks absent/risks.csv", "Cannot write"),
        ("--model icl --tune", "nothing to tune"),
        ("--model icl --attacks adaptive", "a defence"),
        ("--model icl --defence attention-dropout --layers first", "--layers"),
        ("--model steered --epsilon nan", "Epsilon"),
        ("--member ward --tune", "--tune needs --model"),
        ("--model steered --epsilon 1 --mu 1", "once"),
        ("--model forest --teachers 3", "no option"),
        ("--model steered --teachers 3", "no option"),
        ("--model forest --person outcome", "target"),
        ("--model forest --person ward", "40 people"),
        ("--model forest --by absent", "no column"),
        ("--model forest --member ward", "model file"),
        ("--model absent.txt --member ward", "no model file"),
    ],
)
def test_bad_usage_exits_2_and_leaves_nothing_behind(table, tmp_path, flags, message):
    flags = [table if flag == "DATA" else flag for flag in flags.split()]
    done = hushtab("audit", table, "--target", "outcome", "-o", tmp_path / "audit", *flags)
    assert done.code == 2
    assert message in done.err
    assert list(tmp_path.iterdir()) == [table]


def test_attacks_that_a_defence_has_not_faced_are_named(table, tmp_path):
    flags = "--model", "leaky-control", "--defence", "targeted-kanon", "--attacks", "amia,rmia"
    done = hushtab("audit", table, "--target", "outcome", "-o", tmp_path, *QUICK, *flags)
    for text in (done.out, (tmp_path / "report.html").read_text()):
        assert re.search("skipped, as they were not asked for: .*adaptive", text)


def test_person_and_by_name_the_exposed_people(tmp_path):
    frame = clinic(200).assign(id=range(1000, 1200))
    pd.concat([frame] * 3).to_csv(tmp_path / "visits.csv", index=False)
    flags = "--target", "outcome", "--model", "forest", "--attacks", "attack-p", "-o", tmp_path, *QUICK
    assert "--person" in hushtab("audit", tmp_path / "visits.csv", *flags).out
    done = hushtab("audit", tmp_path / "visits.csv", *flags, "--person", "ID", "--by", "ward")
    assert "Leakage: high" in done.out
    assert "hushtab release --person" in done.out
    report = json.loads((tmp_path / "report.json").read_text())
    assert [group["value"] for group in report["groups"]] == [None, "no", "yes", "east", "north", "south"]
    assert (report["rows"]["persons"], report["table"]["columns"]) == (200, 9)


def test_a_release_method_takes_its_options_and_mu(table, tmp_path):
    flags = "--model tabpate --teachers 4 --queries joint --alpha 0.3 --max-queries 40 --mu 2 --repeats 1"
    done = hushtab(
        "audit", table, "--target", "outcome", "-o", tmp_path, "--attacks", "attack-p", *flags.split()
    )
    assert done.code == 0, done.err
    report = json.loads((tmp_path / "report.json").read_text())
    assert {"teachers": 4, "queries": "joint", "alpha": 0.3}.items() <= report["model"]["settings"].items()
    assert report["bound"]["mu"] == 2
