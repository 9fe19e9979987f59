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
    assert check(CLEAN) == (0, "The table passes the check, with no notices.\n", "")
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
