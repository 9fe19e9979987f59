"""No output costs a file or a budget, and no console stops a command."""

import errno
import gzip
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from hushtab import InputError, PrivateClassifier
from hushtab.privacy.ledger import Ledger
from hushtab.privacy.rows import spill
from support.cli import hushtab
from support.patients import SCHEMA, patients

RELEASE = (
    "release",
    "t.csv",
    "--target",
    "outcome",
    "--classes",
    "no,yes",
    "--epsilon",
    1,
    "--ledger",
    "l.db",
)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and limits")


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("originals"), patients(2000).rename(columns={"age": "age ≥18"})
    table.to_csv(folder / "t.csv", index=False)
    table.drop(columns="outcome").to_csv(folder / "new.csv", index=False)
    table.to_csv(folder / "t.txt", index=False)
    table.to_parquet(folder / "t.parquet")
    PrivateClassifier(epsilon=3).fit(table, "outcome").save(folder / "m.hush")
    shutil.copy(folder / "m.hush", folder / "renamed")
    Ledger.create(folder / "l.db", epsilon=10)
    return folder


@pytest.fixture(autouse=True)
def folder(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "work"))


def charges():
    return len(Ledger("l.db").statement()["entries"])


def process(*words, env=(), **keywords):
    command = [sys.executable, "-m", "hushtab", *map(str, words)]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.run(command, env=os.environ | dict(env), check=False, **streams | keywords)


@pytest.mark.parametrize("victim", ["l.db", "m.hush", "renamed", "t.csv", "new.csv", "t.parquet", "t.txt"])
@pytest.mark.parametrize("command", [("predict", "m.hush", "new.csv", "-o"), ("inspect", "m.hush", "--html")])
def test_no_output_replaces_a_ledger_a_release_or_a_table(command, victim):
    before = Path(victim).read_bytes()
    refused = hushtab(*command, victim)
    assert (refused.code, Path(victim).read_bytes()) == (2, before)
    assert f"{victim} " in refused.err
    assert "would be lost" in refused.err


@pytest.mark.parametrize(
    "command",
    [
        ("study", "columns", "t.csv", "--model", "forest", "--schema", "study.json", "-o", "."),
        ("audit", "t.csv", "--model", "forest", "--schema", "report.json", "-o", "."),
        ("audit", "t.csv", "--model", "forest", "--target", "outcome", "-o", "out", "--row-risks", "new.csv"),
        ("pretrain", "steered", "--start-from", "w.safetensors", "-o", "w.safetensors"),
    ],
)
def test_no_other_command_replaces_its_input_or_a_table(command):
    for name in ("study.json", "report.json", "w.safetensors"):
        Path(name).write_text(SCHEMA.to_json())
    refused = hushtab(*command)
    assert (refused.code, "would be lost" in refused.err) == (2, True)


def test_a_schema_is_not_saved_over_a_table():
    with pytest.raises(InputError, match="would be lost"):
        SCHEMA.save("t.csv")


def test_earlier_output_is_replaced_whatever_its_name():
    for _ in range(2):
        assert hushtab("predict", "m.hush", "t.csv", "-o", "scores.txt").code == 0


def test_an_impossible_name_is_found_before_the_charge():
    assert (hushtab(*RELEASE, "-o", "a" * 300).code, charges()) == (2, 0)


@posix_only
def test_a_closed_standard_output_is_refused():
    done = process("predict", "m.hush", "new.csv", stdout=None, preexec_fn=lambda: os.close(1))
    assert (done.returncode, b"closed" in done.stderr) == (2, True)


def test_a_release_is_not_named_as_the_ledgers_journal():
    assert (hushtab(*RELEASE, "-o", "l.db-journal").code, charges()) == (2, 0)


@posix_only
def test_links_and_redirections_do_not_hide_an_input():
    Path("link.csv").symlink_to("new.csv")
    assert hushtab("predict", "m.hush", "new.csv", "-o", "link.csv").code == 2
    with Path("new.csv").open() as rows:
        assert process("predict", "m.hush", "-", "-o", "new.csv", stdin=rows).returncode == 2


@posix_only
def test_earlier_predictions_are_replaced_and_keep_their_mode():
    assert hushtab("predict", "m.hush", "t.csv", "--keep", "outcome", "-o", "p.csv").code == 0
    Path("p.csv").chmod(0o640)
    assert hushtab("predict", "m.hush", "t.csv", "-o", "p.csv").code == 0
    assert Path("p.csv").stat().st_mode & 0o777 == 0o640
    assert Path("p.csv").read_text().startswith("prediction,")


@posix_only
def test_a_full_output_disk_is_found_before_the_charge():
    import resource

    done = process(
        *RELEASE, "-o", "a.hush", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000,) * 2)
    )
    assert (done.returncode, charges(), b"a.hush" in done.stderr) == (2, 0, True)
    assert not list(Path().glob("*.part")) + list(Path().glob("a.hush"))


def full(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_full_temporary_folder_is_found_before_the_charge(monkeypatch):
    monkeypatch.setattr(spill, "MEMORY_BYTES", 0)
    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    done = hushtab(*RELEASE, "-o", "a.hush")
    assert (done.code, charges(), "spent" in done.err) == (2, 0, False)
    assert tempfile.gettempdir() in done.err


def test_a_file_that_cannot_be_read_costs_nothing_even_unchecked():
    Path("t.csv").write_bytes(gzip.compress(Path("t.csv").read_bytes() * 40)[:-9])
    assert (hushtab(*RELEASE, "--no-check", "-o", "a.hush").code, charges()) == (2, 0)


def test_a_disk_that_fills_after_the_charge_names_the_file_and_the_spend(monkeypatch):
    monkeypatch.setattr(os, "fsync", full)
    done = hushtab(*RELEASE, "-o", "a.hush")
    assert (done.code, charges()) == (2, 1)
    assert "a.hush" in done.err
    assert done.err.count("had been spent") == 1


@pytest.mark.parametrize("stop", [KeyboardInterrupt, SystemExit(143)])
def test_an_interrupted_fit_says_that_budget_was_spent(monkeypatch, stop):
    def interrupt(*_):
        raise stop

    monkeypatch.setattr("hushtab.privacy.noise.add_noise", interrupt)
    done = hushtab(*RELEASE, "-o", "a.hush")
    assert (done.code in (130, 143), charges(), "had been spent" in done.err) == (True, 1, True)


@posix_only
def test_a_closed_or_broken_standard_error_costs_no_release():
    read, write = os.pipe()
    os.close(read)
    assert process(*RELEASE, "-o", "a.hush", stderr=write).returncode == 0
    os.close(write)
    assert process(*RELEASE, "-o", "b.hush", stderr=None, preexec_fn=lambda: os.close(2)).returncode == 0
    assert (charges(), Path("a.hush").exists(), Path("b.hush").exists()) == (2, True, True)


@posix_only
@pytest.mark.parametrize("command", [("predict", "m.hush", "new.csv"), ("inspect", "m.hush")])
def test_a_reader_that_leaves_early_ends_the_command_quietly(command):
    read, write = os.pipe()
    os.close(read)
    done = process(*command, stdout=write)
    os.close(write)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_letter_that_the_code_page_lacks_is_escaped():
    done = process("inspect", "m.hush", env={"PYTHONIOENCODING": "cp1252"})
    assert (done.returncode, rb"age \u226518" in done.stdout) == (0, True)


def test_an_escape_code_in_a_message_stays_text():
    assert r"\x1b[2J" in hushtab("inspect", "\x1b[2J.hush").err


def test_the_library_prints_nothing_when_logging_and_warnings_are_off():
    program = (
        "import logging, warnings, hushtab; logging.disable(); warnings.simplefilter('ignore');"
        "model = hushtab.PrivateClassifier(epsilon=30).fit('t.csv', 'outcome');"
        "model.predict({'age ≥18': [50, 60, 70], 'ward': ['north', 'south', 'QZX']})"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert done.stdout + done.stderr == b""
