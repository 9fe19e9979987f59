"""The part of the owner's check that catches private rows given as public ones."""

from collections.abc import Iterator

import numpy as np
from scipy.special import bdtrc

from hushtab.arrays import Integers
from hushtab.errors import InputError
from hushtab.progress import notice
from hushtab.tables.read.table import Table
from hushtab.tables.schema import Schema

_REFUSE_BELOW, _NOTICE_BELOW = 1e-4, 0.05  # the chance that another sample would share as many rows
_UNSEEN_REPEATS = 3  # the rule of three: no repeat in n rows leaves a rate of up to 3 / n


def refuse_private_queries(private: Table, public: Table, schema: Schema) -> None:
    """Refuse public rows of which more are in the private table than chance explains.

    With few possible rows, any two samples share most of theirs. A new row of the same population is in the
    table about as often as one of the table's own rows has a twin (Good 1953).
    """
    held, counts = np.unique(_hashes(private, schema), return_counts=True)
    offered = np.unique(_hashes(public, schema))
    if not (shared := int(np.isin(offered, held).sum())):
        return
    by_chance = min((counts[counts > 1].sum() + _UNSEEN_REPEATS) / counts.sum(), 1.0)
    p_value = bdtrc(shared - 1, len(offered), by_chance)
    if p_value < _REFUSE_BELOW:
        raise InputError(
            "Some public queries seem to be rows of the private table, and would be published. "
            "Give a table that is not secret, or leave them out."
        )
    if p_value < _NOTICE_BELOW:
        notice(
            "For the data owner only: more public queries match a private row than chance suggests. "
            "They are published, so make sure that none was taken from the private table."
        )


def _hashes(table: Table, schema: Schema) -> Integers:
    def of_rows() -> Iterator[int]:
        for cells in table.chunks(list(schema.columns)):
            yield from map(hash, zip(*(cells.keys(name).to_pylist() for name in schema.columns), strict=True))

    return np.fromiter(of_rows(), np.int64)
