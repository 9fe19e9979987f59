import gc
import os
import stat
import tempfile

import numpy as np
import pytest

from hushtab.privacy.rows import spill
from hushtab.privacy.rows.units import row_units

ARRAYS = [
    np.arange(12.0).reshape(3, 4),
    np.arange(12, dtype=np.int16).reshape(3, 4).T,
    np.arange(20)[::3],
    np.empty((0, 5)),
    row_units(7, b"secret", ""),
]


@pytest.fixture
def files(monkeypatch, tmp_path):
    """The overflow files, as they are made."""
    made, make = [], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: made.append(make(dir=tmp_path)) or made[-1])
    return made


@pytest.mark.parametrize("memory", [-1, 100, 10**6])
def test_arrays_come_back_the_same_and_cannot_be_changed(memory, monkeypatch):
    monkeypatch.setattr(spill, "MEMORY_BYTES", memory)
    fetches = list(map(spill._SpillCache().put, ARRAYS))
    for array, fetch in zip(ARRAYS, fetches, strict=True):
        np.testing.assert_array_equal(fetch(), array, strict=True)
        assert (fetch().flags.writeable, np.isfortran(fetch())) == (False, np.isfortran(array))


def test_rows_on_disk_have_no_name_are_the_owners_alone_and_go_when_dropped(files, tmp_path, monkeypatch):
    monkeypatch.setattr(spill, "MEMORY_BYTES", 0)
    fetch = spill._SpillCache().put(np.ones(1000))
    status = os.fstat(files[0].fileno())
    assert (status.st_nlink, stat.S_IMODE(status.st_mode), list(tmp_path.iterdir())) == (0, 0o600, [])
    del fetch
    gc.collect()
    assert files[0].closed


def test_memory_is_used_again_once_an_array_is_dropped(files, monkeypatch):
    monkeypatch.setattr(spill, "MEMORY_BYTES", 1000)
    put = spill._SpillCache().put
    for _ in range(3):
        put(np.ones(100))
    assert not files
    kept = put(np.ones(100)), put(np.ones(100))
    assert (len(kept), len(files)) == (2, 1)
