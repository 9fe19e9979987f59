"""Each export, in its real engine, against `hushtab predict`."""

import pytest

from support.engines import FLAGS, differences
from support.exported import NAMES, TIMES, exported, predicted, release_file, trying_rows

CANNOT_HASH = ("sqlite", "onnx")


@pytest.mark.parametrize("engine", FLAGS)
@pytest.mark.parametrize("name", NAMES)
def test_an_export_agrees_with_predict(name, engine, engines, tmp_path):
    model, flags = release_file(name, tmp_path), ["--at", TIMES] * (name == "survival")
    rows = trying_rows(model, hashes=engine not in CANNOT_HASH)
    found = getattr(engines, engine)(exported(model, engine, *flags)[0], rows)
    gaps = differences(found, predicted(model, rows, *flags))
    assert gaps.max() < 1e-6, ((gaps > 1e-6).sum(), rows.to_pylist()[gaps.argmax()])
