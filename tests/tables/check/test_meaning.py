import numpy as np
import openpyxl
import pytest

from hushtab.tables.check import sample
from hushtab.tables.check.owner import check_table
from hushtab.tables.drafting import template
from hushtab.tables.read.source import ReadOptions, open_table
from hushtab.tables.schema import Schema
from support.exports import saved
from support.risks import classifier, risks
from support.seeded import seeded_secrets

LEVEL, OUTCOME = risks()
SORTED, ROWS, RANDOM = np.sort(OUTCOME), np.arange(2000), np.random.default_rng(1)


def checked(cells, outcome=OUTCOME, **details):
    schema = Schema(target="outcome", classes=["no", "yes"], columns={"c": details})
    return check_table(open_table({"c": cells, "outcome": outcome}), schema)


def checked_whole(data, **options):
    table = open_table(data, ReadOptions(**options), expect=["outcome"])
    return check_table(table, template(table, "outcome"))


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(
    "ids",
    [ROWS, 10 * ROWS + 100_000, -ROWS, np.cumsum(RANDOM.integers(1, 20, 2000)), [f"{n:06}" for n in ROWS]],
)
def test_a_serial_number_that_gives_the_outcome_away_is_refused(ids, shuffled):
    order = RANDOM.permutation(2000) if shuffled else ROWS
    (refusal,) = checked(np.array(ids)[order], SORTED[order]).refusals
    assert all(text in refusal for text in ("'c'", "--exclude"))


@pytest.mark.parametrize("ids", [np.cumsum(RANDOM.integers(1, 10**5, 2000)), ROWS // 4 + 900])
def test_sparse_or_repeated_ids_in_a_sorted_file_are_refused(ids):
    assert "--exclude" in checked(ids, SORTED).refusals[0]


def test_a_serial_is_found_in_a_sample_too(monkeypatch):
    monkeypatch.setattr(sample, "_MOST_ROWS", 300)
    assert checked(ROWS, SORTED).refusals


def test_a_harmless_or_declared_serial_draws_only_a_notice():
    for findings in (checked(ROWS), checked(ROWS, SORTED, type="number")):
        assert not findings.refusals
        assert "serial number" in findings.notices[0]


@pytest.mark.parametrize("order", [ROWS, np.argsort(LEVEL), np.argsort(OUTCOME)])
@pytest.mark.parametrize(
    "values", [LEVEL, (1e9 * LEVEL).round(), (3000 * LEVEL).round(), (200 * LEVEL).round()]
)
def test_a_measurement_passes_however_distinct_or_sorted(values, order):
    findings = checked(values[order], OUTCOME[order])
    assert (findings.refusals, findings.columns[0][1].split(":")[0]) == ([], "number")


@pytest.mark.parametrize("details", [{}, {"type": "category"}])
@pytest.mark.parametrize("codes", [("0518", "518"), ("410.1", "410.10"), ("Aa", "aa")])
def test_codes_that_would_merge_are_refused_if_it_matters_and_may_be_declared(codes, details):
    telling = np.where(LEVEL > 0.5, *codes)
    assert '"values"' in checked(telling, **details).refusals[0]
    assert not checked(RANDOM.choice(codes, 2000), **details).refusals
    assert checked(telling, values=list(codes)).notices == []


def test_merged_codes_are_named_but_a_final_zero_of_an_export_is_not():
    assert "'0518', '518'" in checked(RANDOM.choice(["0518", "518"], 2000)).notices[0]
    findings = checked(np.where(LEVEL > 0.5, "7", "7.0"), type="category")
    assert findings.notices + findings.refusals == []


def test_a_dash_that_may_be_a_level_is_named():
    dipstick = RANDOM.choice(["-", "+", "++", ""], 2000)
    assert "'-' is taken as missing" in checked(dipstick).notices[0]
    assert checked(dipstick, values=["-", "+", "++"]).notices == []


def test_mixed_units_and_undeclared_limits_are_refused():
    weights = [f"{50 + 50 * v:.1f} {unit}" for v, unit in zip(LEVEL, ["kg", "lb"] * 1000, strict=True)]
    assert "several units" in checked(weights).refusals[0]
    limited = ["<15" if v < 0.15 else ">85" if v > 0.85 else f"{100 * v:.1f}" for v in LEVEL]
    assert '"censored": true' in checked(limited, min=0, max=100).refusals[0]
    assert checked(limited, min=0, max=100, censored=True).notices == []


def test_measurements_that_cannot_be_read_are_named():
    flagged = [f"{100 * v:.1f}{' H' * int(v > 0.7)}{' L' * int(v < 0.2)}" for v in LEVEL]
    assert "flags such as H and L" in checked(flagged).refusals[0]
    assert (
        "pairs of numbers"
        in checked([f"{90 + 90 * v:.0f}/{n % 40 + 60}" for n, v in enumerate(LEVEL)]).notices[0]
    )


def test_a_range_that_clips_most_values_is_refused_unless_they_are_a_code():
    assert "would be clipped" in checked(100 * LEVEL, min=0, max=1).refusals[0]
    assert not checked(np.where(LEVEL < 0.8, -1, LEVEL), min=0, max=1).refusals


def test_dates_in_doubt_are_refused_before_the_spend_as_they_are_by_predict(tmp_path):
    path = saved(tmp_path, "seen,outcome\n" + "".join(f"{day}/03/2024,{day % 2}\n" for day in range(1, 29)))
    assert "--date-order" in checked_whole(path).refusals[0]
    assert "cannot be in the order mdy" in checked_whole(path, date_order="mdy").refusals[0]
    assert not checked_whole(path, date_order="dmy").refusals


def test_filled_columns_with_no_name_are_pointed_out(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Vitals", None, "outcome"], ["sbp", "dbp", None], [120, 80, "no"], [130, 85, "yes"]]:
        book.active.append(row)
    book.active.merge_cells("A1:B1")
    book.save(tmp_path / "merged.xlsx")
    for path in (tmp_path / "merged.xlsx", saved(tmp_path, "a,,outcome,\n1,7,no,\n2,9,yes,\n")):
        (notice,) = [text for text in checked_whole(path).notices if "no name" in text]
        assert notice.startswith("Column 2 holds values")


def test_records_that_bring_new_names_are_refused_without_a_schema():
    findings = checked_whole([{"a": 1, "outcome": 0}, {"a": 2, "secret": 3, "outcome": 1}])
    assert "secret" in findings.notices[0]
    assert "List the columns" in findings.refusals[0]
    assert "secret" not in findings.refusals[0]


GAPPY = np.cumsum(np.random.default_rng(2).integers(1, 30, 2000))


def checked_survival(cells, died):
    schema = Schema(target="days", outcome={"type": "survival", "event": "died"}, columns={"c": {}})
    return check_table(open_table({"c": cells, "days": (900 * LEVEL).round(), "died": died}), schema)


@pytest.mark.parametrize("cells", [ROWS, GAPPY, np.where(SORTED == "yes", "Aa", "aa")])
def test_a_column_is_compared_with_the_event_as_well_as_the_time(cells):
    (refusal,) = checked_survival(cells, SORTED).refusals
    assert "'c'" in refusal
    assert not checked_survival(cells, OUTCOME).refusals


@pytest.mark.parametrize("ids", [ROWS, GAPPY, 10 * ROWS, -ROWS], ids=["dense", "gaps", "tens", "negative"])
@seeded_secrets()
def test_a_serial_is_listed_as_dropped_only_if_a_release_drops_it(ids):
    fitted = classifier(epsilon=8).fit({"c": ids, "lab": LEVEL}, OUTCOME)
    is_dropped = "c" not in fitted.schema_.columns
    assert checked(ids).columns[0][1].startswith("dropped") == is_dropped == (ids is ROWS)
