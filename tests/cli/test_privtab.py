"""PrivTab from the command line: raw tables, and the authors' arrays."""

import csv
import io
import json
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from hushtab.methods.privtab.sizes import PAPER
from support.cli import hushtab
from support.privtab import authors_checkpoint, ward_rows, write_wards
from support.seeded import seeded_secrets

X, Y, _ = ward_rows(3000)


def release(folder, *options):
    data, schema = write_wards(folder, X, Y)
    return hushtab(
        "release",
        data,
        "--schema",
        schema,
        "--method",
        "privtab",
        "--epsilon",
        3,
        "-o",
        folder / "m.hush",
        *options,
    )


def predicted(folder, *options):
    outcome = hushtab("predict", folder / "m.hush", folder / "wards.csv", "-o", "-", *options)
    assert outcome.code == 0, outcome.err
    return [float(row["proba_yes"]) for row in csv.DictReader(io.StringIO(outcome.out))]


@pytest.mark.parametrize(
    "options", [["--holdout", 0.2], ["--preprocessing", "paper", "--adjacency", "replace-one"]]
)
@seeded_secrets()
def test_a_raw_table_is_released_and_predicted(tmp_path, options):
    outcome = release(tmp_path, *options)
    assert outcome.code == 0, outcome.err
    assert roc_auc_score(Y, predicted(tmp_path)) > 0.75
    assert (tmp_path / "m.hush").stat().st_size < 300_000


def test_a_release_with_other_weights_predicts_with_those_alone(tmp_path):
    own, other = (
        authors_checkpoint(tmp_path / "own.pt"),
        authors_checkpoint(tmp_path / "other.pt", salt="other"),
    )
    assert release(tmp_path, "--weights", own).code == 0
    assert len(predicted(tmp_path, "--weights", own)) == len(X)
    assert json.loads(hushtab("inspect", tmp_path / "m.hush", "--json").out)["method"] == "privtab"
    for options in ([], ["--weights", other]):
        outcome = hushtab(
            "predict", tmp_path / "m.hush", tmp_path / "wards.csv", "-o", tmp_path / "p.csv", *options
        )
        assert (outcome.code, "SHA-256" in outcome.err, (tmp_path / "p.csv").exists()) == (2, True, False)


@pytest.fixture
def arrays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scaled = np.column_stack([(X[:, 0] - 54) / 21, X[:, 1] == 1]).astype(np.float32)
    np.savez("context.npz", x=scaled, y=Y)
    np.save("queries.npy", scaled)


def export(*options, context="context.npz"):
    return hushtab(
        "privtab", "export", "--context", context, "--mu", 1, "--num-classes", 2, "-o", "task.pt", *options
    )


def predict(*options, features="queries.npy", output="p.npy"):
    return hushtab(
        "privtab", "predict", "--bundle", "task.pt", "--features", features, "-o", output, *options
    )


@pytest.mark.parametrize("options", [[], ["--summary-only"]])
@seeded_secrets()
def test_arrays_are_exported_once_and_predicted(arrays, options):
    assert hushtab("budget", "init", "ledger", "--mu", 5, "--adjacency", "replace-one").code == 0
    assert [export("--ledger", "ledger", *options).code for _ in range(2)] == [0, 2]
    assert len(json.loads(hushtab("budget", "show", "ledger", "--json").out)["entries"]) == 1
    assert predict().code == 0
    assert roc_auc_score(Y, np.load("p.npy")[:, 1]) > 0.75
    assert "inputs" in predict(output="task.pt").err
    assert "not an NPY file" in predict(features="context.npz").err


def test_the_batch_size_changes_no_prediction(arrays):
    export()
    assert (predict().code, predict("--batch-size", 700, output="batched.npy").code) == (0, 0)
    np.testing.assert_allclose(np.load("batched.npy"), np.load("p.npy"), atol=1e-6)
    assert predict("--batch-size", 0).code == 2


def test_only_a_file_that_the_authors_code_cannot_load_brings_a_warning(arrays, tmp_path):
    assert "authors' code cannot load" in export().err
    (tmp_path / "task.pt").unlink()
    np.savez("small.npz", x=np.eye(4), y=[0, 1, 0, 1])
    done = export("--weights", authors_checkpoint(tmp_path / "theirs.pt", sizes=PAPER), context="small.npz")
    assert (done.code, "authors' code" in done.err) == (0, False)


def test_odd_contexts_are_refused(arrays, tmp_path):
    np.savez("pickled.npz", x=np.array([[None]]), y=[0])
    np.savez("unnamed.npz", X, Y)
    (tmp_path / "cut.npz").write_bytes((tmp_path / "context.npz").read_bytes()[:999])
    for context in ("pickled.npz", "unnamed.npz", "cut.npz", "queries.npy"):
        outcome = export(context=context)
        assert (outcome.code, "not an NPZ file" in outcome.err) == (2, True)
    assert not (tmp_path / "task.pt").exists()


def test_without_pytorch_the_message_names_the_extra(arrays, tmp_path):
    data, schema = write_wards(tmp_path, X, Y)
    commands = [
        [
            "release",
            str(data),
            "--schema",
            str(schema),
            "--method",
            "privtab",
            "--epsilon",
            "1",
            "-o",
            "m.hush",
        ],
        ["privtab", "export", "--context", "context.npz", "--mu", "1", "--num-classes", "2", "-o", "task.pt"],
    ]
    script = f"""
import sys
class NoTorch:
    def find_spec(self, name, *_):
        if name == "torch":
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, NoTorch())
from hushtab.cli.main import run
print([run(command) for command in {commands}])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (done.stdout.strip(), done.stderr.count("'torch' extra")) == ("[2, 2]", 2)
