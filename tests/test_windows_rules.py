"""Windows cannot rename, replace or delete a file that is open or mapped. These tests forbid it on Linux."""

import os
import sys
from pathlib import Path

import pytest

from support.bench_tables import write_table
from support.cli import hushtab
from support.patients import patient_files

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def is_in_use(path):
    path = os.path.realpath(path)
    is_open = any(os.path.realpath(link) == path for link in Path("/proc/self/fd").iterdir())
    return is_open or f" {path}\n" in Path("/proc/self/maps").read_text()


@pytest.fixture(autouse=True)
def as_on_windows(monkeypatch):
    def guarded(change):
        def change_if_closed(*paths, **keywords):
            assert not any(map(is_in_use, paths)), f"{paths} is in use"
            return change(*paths, **keywords)

        return change_if_closed

    for name in ("rename", "replace", "remove", "unlink"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))


def test_the_rule_is_enforced(tmp_path):
    with (tmp_path / "open").open("w"), pytest.raises(AssertionError, match="in use"):
        (tmp_path / "open").unlink()


@pytest.mark.parametrize(
    "lines",
    [
        [
            "budget init ledger --epsilon 3",
            "release patients.csv --schema patients.schema.json --epsilon 1 --ledger ledger -o model.hush",
            *["predict model.hush patients.csv -o predictions.csv"] * 2,
        ],
        ["audit patients.csv --target outcome --model steered --repeats 1 --references 0 --jobs 1 "
         "--row-risks risks.csv -o audit"],
        ["bench tables --methods logistic --epsilons 1 --splits 1 -o bench"],
    ],
    ids=["release", "audit", "bench"],
)  # fmt: skip
def test_commands_close_their_files_first(lines, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    patient_files(tmp_path)
    write_table(tmp_path / "tables", "two")
    for line in lines:
        done = hushtab(*line.split())
        assert done.code == 0, done.err


def test_resumed_pretraining_lets_go_of_its_checkpoint(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    command = ["pretrain", "icl", "--preset", "tiny", "--steps", 2, "-o", tmp_path / "weights"]
    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", lambda *_, **__: None)  # so the last checkpoint stays
        assert hushtab(*command).code == 0
    done = hushtab(*command)
    assert (done.code, "Resuming" in done.err) == (0, True)
