"""The part of the owner's check that catches private rows given as public ones."""

from collections import Counter
from collections.abc import Iterator

from hushtab.errors import InputError
from hushtab.tables.read.table import Table
from hushtab.tables.schema import Schema

_MOST_COMPARED, _FEWEST_COMPARED = 10_000, 20


def refuse_private_queries(private: Table, public: Table, schema: Schema) -> None:
    """Refuse public rows that are nearly all in the private table, unless chance explains it.

    With few possible rows, any two samples share most of theirs. So only rows that occur once are compared.
    """
    counts: Counter[int] = Counter()
    for row in _rows(public, schema):
        if row in counts or len(counts) < _MOST_COMPARED:
            counts[row] += 1
    unusual = {row for row, count in counts.items() if count == 1}
    copies = Counter(row for row in _rows(private, schema) if row in unusual)
    # A copy's unusual rows are all found, and mostly just once. Another sample's are absent or repeat.
    found_once = sum(count == 1 for count in copies.values())
    if len(unusual) >= _FEWEST_COMPARED and len(copies) > 0.9 * len(unusual) and 2 * found_once > len(copies):
        raise InputError(
            "The public queries seem to be rows of the private table, and would be published. "
            "Give a table that is not secret, or leave them out."
        )


def _rows(table: Table, schema: Schema) -> Iterator[int]:
    for cells in table.chunks(list(schema.columns)):
        yield from map(hash, zip(*(cells.keys(name).to_pylist() for name in schema.columns), strict=True))
