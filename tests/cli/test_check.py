import re

import pytest

from support.cli import hushtab
from support.exports import CLEAN, SCHEMA, saved


@pytest.fixture
def check(tmp_path):
    SCHEMA.save(tmp_path / "schema.json")
    return lambda content, *flags: hushtab(
        "check", saved(tmp_path, content), "--schema", tmp_path / "schema.json", *flags
    )


def test_a_clean_table_passes(check):
    code, out, err = check(CLEAN)
    assert (code, err, out.splitlines()[-1]) == (0, "", "The table passes the check, with no notices.")
    assert check(CLEAN.replace(",", "\t"), "--separator", "tab").code == 0


def test_notices_are_marked_for_the_owner(check):
    outcome = check(CLEAN + "500,west,no\n")
    assert outcome.code == 0
    assert all(text in outcome.out for text in ("for the data owner only", "'500'", "'west'"))


def test_a_gross_mismatch_shows_examples_and_exits_2(check):
    outcome = check(CLEAN + "old,north,no\n" * 4)
    assert (outcome.code, "'old'" in outcome.out, "Most of column 'age'" in outcome.err) == (2, True, True)


def test_a_target_stands_in_for_a_schema(check, tmp_path):
    assert check(CLEAN, "--target", "outcome").code == 2
    assert hushtab("check", tmp_path / "table.csv").code == 2
    assert hushtab("check", tmp_path / "table.csv", "--target", "Outcome", "--classes", "no, yes").code == 0
    assert hushtab("check", tmp_path / "table.csv", "--target", "outcome", "--classes", "a,b").code == 2


def test_every_column_of_the_file_is_shown_with_its_likely_use(tmp_path):
    rows = [
        f"{n},{n * 37 % 200},{n % 7 * 1.5},2024-01-{n % 28 + 1:02},{'ab'[n % 2]},n{n},,"
        f"{n % 9},{n % 40} kg,{n % 3 // 2}"
        for n in range(200)
    ]
    path = saved(tmp_path, "\n".join([",ticket,lab,seen,ward,note,blank,staff,weight,outcome", *rows]))
    outcome = hushtab("check", path, "--target", "outcome", "--exclude", "Staff")
    uses = dict(re.split(" {2,}", line.strip()) for line in outcome.out.splitlines()[1:11])
    assert outcome.code == 0
    assert {name: re.split("[:,]", use)[0] for name, use in uses.items()} == {
        "(column 1)": "ignored",
        "ticket": "dropped",
        "lab": "number",
        "seen": "date",
        "ward": "category",
        "note": "dropped",
        "blank": "dropped",
        "staff": "ignored",
        "weight": "number (in 'kg')",
        "outcome": "the target",
    }


def test_an_excluded_column_must_exist_and_leaves_a_schema_too(check):
    assert "no column named 'wrad'" in check(CLEAN, "--exclude", "wrad").err
    assert re.search("ward +ignored", check(CLEAN, "--exclude", "ward").out)
