import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

from hushtab import InputError, PrivateClassifier, load
from hushtab.release.manifest import FORMAT_VERSION
from support.cli import hushtab
from support.patients import SCHEMA, patients

FIXTURES = Path(__file__).parent / "fixtures"  # of invented tables; never regenerate one, add another


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("release") / "model.hush"
    PrivateClassifier(schema=SCHEMA).fit(patients()).save(path)
    return path


@pytest.mark.parametrize("release", sorted(FIXTURES.glob("*.hush")), ids=lambda path: path.stem)
def test_a_stored_release_still_opens_whole_and_predicts_the_same(release):
    expected = json.loads(release.with_suffix(".json").read_text())
    probabilities = load(release).predict_proba(pd.read_csv(FIXTURES / "rows.csv"))
    assert probabilities == pytest.approx(np.array(expected["probabilities"]), abs=1e-4)
    assert json.loads(hushtab("inspect", release, "--json").out).items() >= expected["inspect"].items()


def test_format_3_reads_units_and_limits_and_earlier_formats_still_do_not():
    rows = pd.read_csv(FIXTURES / "rows.csv")[:1]
    for name, age in (("format-3-measured", 70), ("format-1-steered", None)):
        model = load(FIXTURES / f"{name}.hush")
        written, meant = (model.predict_proba(rows.assign(age=each)) for each in (">70 years", age))
        assert np.array_equal(written, meant)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:5],
        lambda data: data[: len(data) // 2],
        lambda data: data[:-1],
        lambda data: data[:-3] + bytes([data[-3] ^ 1]) + data[-2:],
        lambda data: data.replace(b"north", b"nerth"),
        lambda data: b"age,ward\n1,north\n" * 9,
    ],
)
def test_a_damaged_file_gets_a_clear_error(damage, stored, tmp_path):
    (path := tmp_path / "damaged.hush").write_bytes(damage(stored.read_bytes()))
    outcome = hushtab("inspect", path)
    assert outcome.code == 2
    assert "damaged" in outcome.err.replace(str(path), "")
    with pytest.raises(InputError, match="fresh copy"):
        load(path)


def test_a_newer_file_asks_for_an_upgrade(stored, tmp_path):
    with safe_open(stored, "np") as file:
        manifest = json.loads(file.metadata()["hushtab"]) | {"format_version": FORMAT_VERSION + 1}
    save_file({}, tmp_path / "newer.hush", {"hushtab": json.dumps(manifest)})
    with pytest.raises(InputError, match="Upgrade hushtab"):
        load(tmp_path / "newer.hush")
