import numpy as np
import pytest

from hushtab.errors import InputError
from hushtab.tables.encode import encode_features, layout_of
from hushtab.tables.labels import labels_of
from hushtab.tables.layout import Layout, Levels, Range
from hushtab.tables.levels import level_codes
from hushtab.tables.schema import Schema
from support.exports import SCHEMA, cells_of


def encoded(texts, **column):
    return encode_features(cells_of(texts), Schema(target="y", columns={"c": column}))[:, 0]


def test_layout():
    assert layout_of(SCHEMA) == Layout((Range(0, 120), Levels(3)), 2)
    with pytest.raises(InputError, match="'age'"):
        layout_of(Schema(target="y", classes=[0, 1], columns={"age": {"min": 0}}))


def test_numbers_and_dates_are_clipped_and_infinity_is_missing():
    x = encoded(["5", "1e308", "-1e308", "inf", "-inf", None], min=0, max=10)
    np.testing.assert_array_equal(x, [5, 10, 0, np.nan, np.nan, np.nan])
    assert encoded(["1960-01-01", "1970-01-02"], min="1970-01-01", max="1980-01-01").tolist() == [0, 86_400]


@pytest.mark.parametrize(
    ("levels", "texts", "codes"),
    [
        (["None", "NA", "unknown"], ["none", "NA ", "Unknown", "null", ""], [0, 1, 2, -1, -1]),
        (["aa", "Aa", "AA"], ["AA", " Aa", "aa", "aA"], [2, 1, 0, -1]),
        (["250.0", "250.00", "007"], ["250.00", "250.0", "250", "7"], [1, 0, -1, 2]),
        ([1, 2.5, "3"], ["1.0", "2,5", "3.00", "yes"], [0, 1, 2, -1]),
        (["no", "yes", "unsure"], ["Y", "TRUE", "1", "0.0", "n", "2"], [1, 1, 1, 0, 0, -1]),
        ([True, False], ["yes", "F", "1"], [0, 1, 0]),
        ([0, 1], ["true", "No"], [1, 0]),
        (["F", "M"], ["f", "0", "no"], [0, -1, -1]),
        ([0, 1, 2], ["yes"], [-1]),
        (["=a", "b"], ["'=a"], [0]),
    ],
)
def test_cells_find_their_declared_level(levels, texts, codes):
    assert level_codes(cells_of(texts), "c", levels).tolist() == codes


def test_undeclared_levels_fall_in_buckets_that_never_change():
    x = encoded(["a", "west", " WEST", "east", "n/a"], values=["a"], buckets=1000)
    np.testing.assert_array_equal(x, [0, 85, 85, 131, np.nan])
    assert np.isnan(encoded(["west"], values=["a"])).all()


def test_an_undeclared_or_blank_label_is_minus_one():
    schema = Schema(target="c", classes=["no", "yes"], columns={"a": {}})
    assert labels_of(schema).encode(cells_of(["Yes", "maybe", None, "no"])).tolist() == [1, -1, -1, 0]
