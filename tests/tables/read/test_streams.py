import os

import pytest

from hushtab.errors import InputError
from hushtab.tables.read import delimited
from support.exports import CLEAN, opened, rows_of, saved


def test_a_rewritten_file_is_refused_even_with_its_size_and_time_kept(tmp_path):
    table = opened(path := saved(tmp_path, CLEAN))
    table.refuse_if_changed()
    before = path.stat()
    saved(tmp_path, CLEAN.replace("age,ward", "ward,age"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    for action in (table.refuse_if_changed, lambda: rows_of(table)):
        with pytest.raises(InputError, match="changed while"):
            action()


def test_a_file_that_grows_during_a_pass_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 32)
    chunks = opened(path := saved(tmp_path, CLEAN)).chunks(["age"])
    next(chunks)
    with path.open("a") as file:
        file.write("1,north,no\n")
    with pytest.raises(InputError, match="changed while"):
        list(chunks)
