import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushtab.errors import InputError
from hushtab.tables.encode import read_values
from hushtab.tables.levels import level_codes
from hushtab.tables.parse.measurements import Form, split_measurement
from hushtab.tables.parse.notation import Notation
from hushtab.tables.schema import Column, Schema
from support.exports import cells_of

nan = np.nan


@pytest.mark.parametrize(
    ("details", "expected"),
    [
        ({"type": "number"}, {"<5": nan, "5 kg": nan, "9:30": nan, "1 days 01:00:00": 90_000}),
        (
            {"censored": True},
            {
                "<5": 5,
                "\u2265 1,234.5": 1234.5,
                "90+": 90,
                "<=-2": -2,
                "less than 0,1": 0.1,
                "<5%": 5,
                "<5 kg": nan,
            },
        ),
        ({"unit": "kg"}, {"70 kg": 70, "70,5KG": 70.5, "70": 70, "154 lb": nan, "<5 kg": nan, "kg": nan}),
        ({"unit": "kr"}, {"1 234 kr": 1234, "kr 12": 12, "kr. 12,50": 12.5}),
        ({"censored": True}, {"~12": 12, "ca. 1,5": 1.5, "7.5*": 7.5}),
        ({"unit": "time"}, {"1:02.5": 62.5, "38w 2d": 23_155_200, "1 year, 6 months": 47_336_400}),
        ({"unit": "years"}, {"1 year": 1, "34 Years": 34}),
        ({"unit": "mg/dL", "censored": True}, {"<0.1 mg/dl": 0.1, "5mg/dL": 5, "5 mg": nan}),
        ({"unit": "\u00b0C"}, {"37.2 \u00b0C": 37.2, "99\u00b0F": nan}),
        (
            {"unit": "time"},
            {
                "9:30": 34_200,
                "09:30:15": 34_215,
                "12:05 AM": 300,
                "3 p.m.": 54_000,
                "26:00": 93_600,
                "9:75": nan,
            },
        ),
        (
            {"unit": "time"},
            {
                "1h 30m": 5400,
                "45 min": 2700,
                "3 days": 259_200,
                "PT1H": 3600,
                "-1 days +23:00:00": -3600,
                "60": 60,
            },
        ),
        ({"missing": [999, "Not done"]}, {"999.0": nan, "not done": nan, "998": 998}),
    ],
)
def test_a_column_reads_the_forms_that_it_declares_and_no_others(details, expected):
    values = read_values(cells_of(list(expected)), "c", Column(**details))
    np.testing.assert_array_equal(values, list(expected.values()))


@pytest.mark.parametrize("text", ["ward 12", "P0012", "1st", "12ab34f", "1 to 4 years", "120/80", "5", "pm"])
def test_codes_and_ranges_are_no_measurements(text):
    assert split_measurement(text, Notation()).form == Form.OTHER


@given(
    st.lists(
        st.text("0123456789<>=+-.,:e %$khmgdptwy~*/\u2264\u00b0", max_size=9) | st.text(max_size=4),
        max_size=30,
    )
)
def test_no_cell_fails_or_changes_another_and_the_shortcut_loses_none(texts):
    forms = cells_of(texts).forms("c").tolist()
    assert forms == [split_measurement(text, Notation()).form for text in texts]
    for column in (Column(unit="kg", censored=True), Column(unit="time")):
        alone = [read_values(cells_of([text]), "c", column)[0] for text in texts]
        np.testing.assert_array_equal(read_values(cells_of(texts), "c", column), alone)
        assert not np.isinf(alone).any()


def test_a_32_bit_code_finds_its_level():
    assert level_codes(cells_of([repr(float(np.float32(410.1)))]), "c", [250.01, 410.1]).tolist() == [1]


def test_only_the_schemas_that_use_the_new_details_are_version_2():
    assert "version" not in Schema(target="y", columns={"a": {"min": 0}}).to_json()
    assert '"version": 2' in Schema(target="y", columns={"a": {"unit": "kg"}}).to_json()


@pytest.mark.parametrize(
    "details", [{"values": ["a"], "unit": "kg"}, {"type": "date", "censored": True}, {"unit": "per 1 or 2"}]
)
def test_details_that_cannot_apply_are_refused(details):
    with pytest.raises(InputError, match="unit"):
        Column(**details)


@pytest.mark.parametrize("unit", ["sq. ft", "fl. oz", "times", "time", "glass", "glasses", "kg/m2.", "Hrs."])
def test_the_unit_that_cells_show_reads_them_back(unit):
    cells = cells_of([f"64 {unit}"])
    assert read_values(cells, "c", Column(unit=cells.units("c")[0].as_py())).tolist() == [64]


@given(st.lists(st.sampled_from([*"samt./ 2", "time", "nd", "\u00df", "\u00b0", "abcdefghijk"]), max_size=5))
def test_any_unit_that_can_be_discovered_reads_its_own_cell(parts):
    cells = cells_of(["7 " + "".join(parts)])
    if unit := cells.units("c")[0].as_py():
        assert np.isfinite(read_values(cells, "c", Column(unit=unit))).all()
