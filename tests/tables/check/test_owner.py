import re

import numpy as np
import pytest

from hushtab.errors import InputError
from hushtab.tables.check.owner import check_table
from hushtab.tables.read.source import ReadOptions, open_table
from hushtab.tables.schema import Schema
from support.exports import CLEAN, SCHEMA, opened, saved

HEADER = "age,ward,outcome\n"
GOOD = CLEAN + "20,north,yes\n" * 5


def checked(folder, content, schema=SCHEMA, person=None, **options):
    return check_table(opened(saved(folder, content), schema, **options), schema, person)


def partial(**columns):
    return Schema(target="outcome", columns=columns)


def test_a_clean_table_draws_no_comment(tmp_path):
    for schema in (SCHEMA, partial(age={}, ward={})):
        findings = checked(tmp_path, GOOD, schema)
        assert (findings.notices, findings.refusals) == ([], [])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GOOD + "old,north,no\n", r"'age': 1 cell \('old'; line 10\) cannot be read as a number"),
        (GOOD + "inf,north,no\n", "'inf'"),
        (GOOD + "1e308,north,no\n-1,north,no\n", "2 cells .* clipped"),
        (GOOD + "12%,north,no\n", "12% is read as 12"),
        (GOOD + "1,west,no\n", "'west'.* unknown level"),
        (GOOD + f"1,{'x' * 1001},no\n", "over 1,000 characters"),
        (GOOD + "1,north,maybe\n", "'maybe'.* not a declared class"),
        (GOOD + "1,north,\n", "no label"),
        (GOOD + "1,north,None\n", "'None'.* means missing.*--classes"),
        (GOOD + "1,north\n", "fewer fields"),
        (GOOD + "1,north,no,7\n", "line 10.* too many fields"),
        (GOOD + '1,"north,no\n1,north,no\n1,north",no\n', "2 rows .* stray quote"),
        (GOOD + '1,"north\nwing",no\n', "1 record .* --multiline"),
        (HEADER + '"1,234",north,no\n', "thousands separator.*--decimal"),
        (GOOD + "Total,,\n", "totals"),
        (GOOD + ",,\n", "every cell is blank"),
        ("Report\n" + GOOD, "Line 2 is taken as the header"),
        (HEADER, "no rows"),
        (HEADER + "x,west,maybe\n", "'maybe'"),
        (HEADER + ",north,no\n" * 5, "'age' is missing in every row"),
        (HEADER + "1,north,no\n" * 5, "no row has the class 'yes'"),
    ],
    ids=lambda value: value[-20:],
)
def test_an_oddity_is_noticed_and_passes(tmp_path, content, message):
    findings = checked(tmp_path, content)
    assert re.search(message, "\n".join(findings.notices))
    assert not findings.refusals


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("age,outcome\n1,no\n", "no column named 'ward'"),
        (CLEAN + "secret,north,no\n" * 4, "'age' cannot be read as a number"),
        (CLEAN + "1,secret,no\n" * 4, "'ward' holds levels"),
        (CLEAN + "1,north,secret\n" * 4, "most labels"),
        (CLEAN + "1,north,no,secret\n" * 4, "do not fit the header"),
        (GOOD + '1,"secret\n2,north,yes\n3,north,yes\nend",no\n', "several rows.*--multiline"),
        ("age;ward;outcome\n" + "1.234;north;no\n" * 9 + "1,5;north;no\n" * 5, "--decimal"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_gross_mismatch_is_refused_without_showing_a_cell(tmp_path, caplog, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        checked(tmp_path, content).report()
    assert "secret" not in str(refusal.value) + caplog.text


def test_notices_come_with_their_warning(tmp_path, caplog):
    checked(tmp_path, GOOD + "1,west,no\n").report()
    assert re.search("(?s)for the data owner only.*do not copy.*west", caplog.text)


def test_a_flag_is_suggested_for_dates_but_never_applied(tmp_path):
    content = "seen,outcome\n" + "".join(f"{day}/01/2024,no\n" for day in range(1, 29))
    assert "--date-order" in checked(tmp_path, content, partial(seen={"type": "date"})).refusals[0]
    assert "--date-order" in checked(tmp_path, content, partial(seen={})).notices[0]
    assert not checked(tmp_path, content, partial(seen={"type": "date"}), date_order="dmy").notices


def test_hashed_levels_are_not_a_mismatch(tmp_path):
    assert not checked(tmp_path, GOOD, partial(ward={"values": ["east"], "buckets": 4})).refusals


@pytest.mark.parametrize(
    "target", [np.linspace(0.1234, 0.9876, 300), np.linspace(0.1234, 0.9876, 20), np.arange(300)]
)
def test_a_measurement_as_target_is_refused_with_no_value(target):
    findings = check_table(open_table({"age": np.ones(len(target)), "outcome": target}), partial(age={}))
    assert "--classes" in findings.refusals[0]
    assert re.findall(r"\d+", " ".join(findings.refusals + findings.notices)) == ["50"]


def test_fifty_classes_and_a_few_typos_pass():
    target = [*np.tile(np.arange(50) / 2, 20), "typo", "another"]
    assert not check_table(
        open_table({"age": [1] * len(target), "outcome": target}), partial(age={})
    ).refusals


def test_the_person_column_is_checked(tmp_path):
    assert "'patient'" in checked(tmp_path, GOOD, person="patient").refusals[0]
    assert "1 row (line 4) with no person ID" in checked(tmp_path, GOOD, person="age").notices[0]


def test_a_note_with_a_line_break_cannot_make_one_person_into_many(tmp_path):
    notes = "".join(f'p9,"seen today\nreview in {days} days, stable",rare,yes\n' for days in range(5))
    (path := tmp_path / "visits.csv").write_text("id,note,dx,y\n" + "p1,well,flu,no\n" * 20 + notes)
    schema = Schema(target="y", classes=["no", "yes"], columns={"dx": {}})
    for multiline, persons, refusals in ((False, {"p1"}, 1), (True, {"p1", "p9"}, 0)):
        table = open_table(path, ReadOptions(multiline=multiline), expect=["y"])
        assert {
            p for cells in table.chunks(["id"]) for p in cells.identifiers("id").drop_null().to_pylist()
        } == persons
        assert len(check_table(table, schema, "id").refusals) == refusals


def test_one_class_too_many_is_refused():
    findings = check_table(open_table({"age": np.ones(510), "outcome": np.arange(510) % 51}), partial(age={}))
    assert "more than the limit of 50 classes" in findings.refusals[0]
