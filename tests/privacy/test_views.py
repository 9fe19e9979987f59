import numpy as np
import pytest

from hushtab.privacy.queries import View
from hushtab.privacy.rows import blocks
from hushtab.privacy.rows.shards import ShardDealer
from hushtab.privacy.rows.sources import LocalRows


class Scaled(View):
    reused = True

    def __init__(self, factor):
        self.factor, self.computed = factor, 0

    def compute(self, rows):
        self.computed += 1
        return (self.factor * rows.x[:, 0]).tolist()


def rows_in_blocks(count, monkeypatch):
    monkeypatch.setattr(blocks, "block_rows", lambda x, y: 12 // count)
    return LocalRows.of_arrays(np.arange(12.0)[:, None], np.zeros(12, int))


def one_pass(source, view):
    return [value for found in source.gather(lambda rows: rows.derived(view)) for value in found]


@pytest.mark.parametrize(("count", "computed"), [(1, 1), (2, 2), (3, 6)])
def test_only_a_small_table_keeps_a_reused_view_between_passes(count, computed, monkeypatch):
    source, view = rows_in_blocks(count, monkeypatch), Scaled(1)
    assert one_pass(source, view) == one_pass(source, view) == list(range(12))
    assert view.computed == computed


def test_a_reused_view_never_stands_in_for_another_or_for_other_rows(monkeypatch):
    source, first = rows_in_blocks(2, monkeypatch), Scaled(1)
    one_pass(source, first)
    odd = source.transform(lambda block: [block.where(block.open().x[:, 0] % 2 == 1)])
    assert one_pass(odd, first) == list(range(1, 12, 2))
    assert one_pass(source, Scaled(2)) == list(range(0, 24, 2))
    assert one_pass(source, first) == list(range(12))


def test_a_sample_of_a_large_table_keeps_no_reused_view(monkeypatch):
    source, view = rows_in_blocks(1, monkeypatch).sharded(ShardDealer()), Scaled(1)
    sample = source.transform(lambda block: [block] if block is source.blocks()[0] else [])
    assert one_pass(sample, view) == one_pass(sample, view)
    assert view.computed == 2


def test_a_pass_gets_its_own_view_though_another_takes_its_place_meanwhile(monkeypatch):
    class Overtaken(dict):
        def __setitem__(self, kind, kept):  # as if another thread stored its own straight after
            super().__setitem__(kind, ("another token", "another result"))

    (block,) = rows_in_blocks(1, monkeypatch).blocks()
    assert blocks.OpenBlock(block, Overtaken()).derived(Scaled(1)) == list(range(12))
