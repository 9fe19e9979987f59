import numpy as np
import pytest

from hushtab.tables.check.owner import check_table
from hushtab.tables.read.source import open_table
from hushtab.tables.schema import Schema

ROWS = 2000
RANDOM = np.random.default_rng(0)
OTHERS = {"lab": RANDOM.random(ROWS), "outcome": RANDOM.choice(["no", "yes"], ROWS)}
EIGHT_EACH = np.arange(ROWS) // 8


def notices(name, ids, person=None, listed=False):
    schema = Schema(target="outcome", columns={"lab": {}, **({name: {}} if listed else {})})
    findings = check_table(open_table({name: ids, **OTHERS}), schema, person)
    assert not findings.refusals
    return "\n".join(findings.notices)


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        (["aB1", "Ab1"], "letter case"),
        (["x 1", "x  1"], "are merged"),
        (["unknown"], "nobody ('unknown')"),
        (["N/A", "n/a"], "nobody ('n/a') hold 2 of"),
        (["99999"] * 50, "nobody ('99999')"),
        (["007"], "leading zeros"),
    ],
)
def test_ids_that_are_not_one_person_each_are_flagged(odd, message):
    assert message in notices("who", [*odd, *map(str, EIGHT_EACH[len(odd) :])], "who")


def test_sound_ids_draw_no_notice_even_from_zero():
    assert notices("who", EIGHT_EACH, "who") == ""


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("id", EIGHT_EACH),
        ("Patient No.", RANDOM.permutation(EIGHT_EACH)),
        ("lopnr", EIGHT_EACH * 17 + 5000),
        ("ref", [f"P{number:05}" for number in RANDOM.permutation(EIGHT_EACH)]),
    ],
)
def test_people_who_repeat_draw_advice(name, ids, listed):
    assert "--person" in notices(name, ids, listed=listed)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("id", np.arange(ROWS)),
        ("site_id", np.arange(ROWS) % 5),
        ("age", np.sort(RANDOM.integers(18, 90, ROWS))),
        ("glucose", RANDOM.normal(200, 50, ROWS).round()),
    ],
)
def test_other_columns_draw_none(name, values):
    assert "--person" not in notices(name, values, listed=True)
