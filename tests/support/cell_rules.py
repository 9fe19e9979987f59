"""What must hold of any cells. The property tests and the fuzzer share it."""

import math

import numpy as np
import pyarrow as pa

from hushtab.tables.parse.cells import Cells
from hushtab.tables.parse.dates import parse_date
from hushtab.tables.parse.keys import cell_key, identifier
from hushtab.tables.parse.notation import Notation
from hushtab.tables.parse.numerals import parse_number

NOTATIONS = [
    Notation(),
    Notation(semicolons=True),
    Notation(",", "dmy"),
    Notation(".", "mdy"),
    Notation(None, "ymd"),
]


def assert_cells_follow_their_rules(texts, notation):
    """The vectorised paths give the per-cell rules' bits, whatever cells are beside them."""
    for group in [texts, *([text] for text in texts)]:
        cells = Cells(pa.record_batch({"c": pa.array(group, pa.string())}), notation)
        numbers = [parse_number(text, notation) for text in group]
        assert not any(map(math.isinf, numbers))
        assert cells.numbers("c").tobytes() == np.array(numbers).tobytes()
        assert (
            cells.dates("c").tobytes()
            == np.array([parse_date(t, notation.date_order) for t in group]).tobytes()
        )
        assert cells.keys("c").to_pylist() == [cell_key(text, notation) for text in group]
        among = np.arange(len(group)) != 1
        assert (cells.filled("c", among) == among & cells.keys("c").is_valid().to_numpy(False)).all()
        assert cells.identifiers("c").to_pylist() == list(map(identifier, group))
