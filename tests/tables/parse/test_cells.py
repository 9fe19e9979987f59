import datetime as dt
import math
import pickle

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hushtab.tables.parse.cells import Cells
from hushtab.tables.parse.keys import key_of
from hushtab.tables.parse.spelling import text_of
from support.cell_rules import NOTATIONS, assert_cells_follow_their_rules
from support.exports import cells_of

NAN = math.nan


@pytest.mark.parametrize(
    ("text", "value"),
    {
        " 12 ": 12, "+1e3": 1000, ".5": 0.5, "1,5": 1.5, "0,234": 0.234, "1234,567": 1234.567,
        "1,234.5": 1234.5, "1.234,5": 1234.5, "1\u202f234,5": 1234.5, "1'234": 1234, "1,234,567": 1234567,
        "1.234.567": 1234567, "12,34,567": 1234567, "\u22123": -3, "(3.5)": -3.5, "3.5-": -3.5, "-$5": -5,
        "($1,200.50)": -1200.5, "12,5 €": 12.5, "12%": 12, "\uff11\uff12": 12, '="007"': 7, "TRUE": 1,
        "1e308": 1e308, "1e999": NAN, "inf": NAN, "-Infinity": NAN, "n/a": NAN, "#DIV/0!": NAN, "1,2,3": NAN,
        "1.2.2020": NAN, "<5": NAN, "--5": NAN, "0x10": NAN, "5 kg": NAN, "0" * 1001: NAN,
    }.items(),
    ids=lambda value: str(value)[:12],
)  # fmt: skip
def test_numbers_with_one_reading_need_no_flag(text, value):
    for notation in ({}, {"semicolons": True}, {"decimal": "."}, {"decimal": ","}):
        np.testing.assert_array_equal(cells_of([text], **notation).numbers("c"), [value])


@pytest.mark.parametrize(
    ("notation", "values"),
    [
        ({}, [1.234, 1234]),
        ({"semicolons": True}, [1.234, 1.234]),
        ({"decimal": ","}, [1234, 1.234]),
        ({"decimal": ".", "semicolons": True}, [1.234, 1234]),
    ],
)
def test_the_notation_settles_numbers_with_two_readings(notation, values):
    assert cells_of(["1.234", "1,234"], **notation).numbers("c").tolist() == values


@pytest.mark.parametrize(
    ("text", "order", "moment"),
    [
        *((text, None, "2024-01-31") for text in (
            "2024-01-31", "2024/1/31", "20240131", "31.01.2024", "31/01/2024", "1/31/2024", "31 Jan 2024",
            "31JAN2024", "31-Jan-24", "Wednesday, January 31st, 2024", "2024-01-31T01:30:00+01:30",
            "2024-01-30 19:00:00.9 -0500", "1/31/2024 12:00 AM",
        )),
        ("2024-02-29 13:05", None, "2024-02-29 13:05"),
        ("31JAN2024:13:05:09", None, "2024-01-31 13:05:09"),
        ("1/31/2024 1:05 pm", None, "2024-01-31 13:05"),
        ("2024-03", None, "2024-03-01"),
        ("02/02/2024", None, "2024-02-02"),
        ("01.02.2024", None, "2024-02-01"),
        ("01/02/2024", "dmy", "2024-02-01"),
        ("01/02/2024", "mdy", "2024-01-02"),
        ("01/02/69", "dmy", "1969-02-01"),
        ("01/02/03", "ymd", "2001-02-03"),
        ("2024-01-02", "dmy", "2024-01-02"),
        *((text, None, None) for text in ("01/02/2024", "2023-02-29", "2024-01-31 24:00", "45000")),
        ("31/01/2024", "mdy", None),
    ],
)  # fmt: skip
def test_dates(text, order, moment):
    seconds = dt.datetime.fromisoformat(moment).replace(tzinfo=dt.UTC).timestamp() if moment else NAN
    np.testing.assert_array_equal(cells_of([text], date_order=order).dates("c"), [seconds])


def test_spellings_of_a_level_share_a_key():
    groups = {
        "yes": ["Yes ", "YES", "\ufeffyes"],
        "1": ["1", "1.0", "+1", "01", "1e0"],
        "é b": ["E\u0301\u00a0 B"],
    }
    for key, texts in groups.items():
        assert set(cells_of(texts).keys("c").to_pylist()) == {key}
    assert [key_of(value) for value in (1, 1.0, "1", True, "None")] == ["1", "1", "1", "true", "none"]
    assert cells_of(["", " ", None, "NA", "?", "null", "x" * 1001]).keys("c").null_count == 7


def test_long_numbers_stay_distinct():
    long = ["12345678901234567890123456789012345", "12345678901234567890123456789012346"]
    assert cells_of(long).identifiers("c").to_pylist() == long
    assert cells_of([f" {text}.0" for text in long]).keys("c").to_pylist() == long


def test_identifiers_are_null_only_if_blank():
    ids = (
        cells_of([" P1", "p1", "NA", "007", "17.0", " ", None, "x" * 2000, "X" * 2000])
        .identifiers("c")
        .to_pylist()
    )
    assert ids[:7] == ["p1", "p1", "na", "007", "17", None, None]
    assert ids[7] == ids[8] is not None


def test_cells_survive_pickling():
    assert pickle.loads(pickle.dumps(cells_of(["1.234"], decimal=","))).numbers("c").tolist() == [1234]


TEXTS = st.one_of(
    st.text(max_size=8),
    st.text("0123456789.,eE+- ", max_size=9),
    st.text('01.,-()$%="\n\t aNninf', max_size=6),
    st.lists(
        st.sampled_from(["Jan", "SUN ", "usd", "True", "P", "e", " ", "-", "/", "1", "12", "2024", "0131"])
    ).map("".join),
    st.floats().map(repr),
    st.integers(-(10**25), 10**25).map(str),
    st.datetimes().map(lambda moment: moment.isoformat(" ", "seconds")),
    st.tuples(st.integers(0, 3000), st.integers(0, 13), st.integers(27, 32)).map("%04d-%02d-%02d".__mod__),
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(TEXTS, min_size=1, max_size=5), st.sampled_from(NOTATIONS))
@example(
    ["-0", "-nan", "nan(1)", "1e-400", "0" * 1001, "+5", "1.234", "2.2250738585072011e-308"], NOTATIONS[0]
)
def test_no_cell_depends_on_its_neighbours_or_on_the_path_taken(texts, notation):
    assert_cells_follow_their_rules(texts, notation)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.floats() | st.floats(-1e6, 1e6) | st.integers(-(2**53), 2**53).map(float), max_size=10))
def test_floats_read_as_their_text_does(values):
    typed = Cells(pa.record_batch({"c": pa.array(values, pa.float64())}))
    written = cells_of([text_of(value) for value in values])
    assert typed.texts("c") == written.texts("c")
    assert typed.keys("c") == written.keys("c")
    every = np.ones(len(values), bool)
    assert typed.filled("c", every).tolist() == written.filled("c", every).tolist()
    assert typed.numbers("c").tobytes() == written.numbers("c").tobytes()
