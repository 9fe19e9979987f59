import json

from hushtab.tables.drafting import filled_from_public
from hushtab.tables.schema import Column, Schema
from support.cli import hushtab
from support.exports import opened, saved

HEADER = "row,code,age,dose,seen,ward,smoker,same,blank,Outcome\n"
TABLE = HEADER + "".join(
    f"{n},P{n},{21 + n % 50 * 1.5},-0.00{n % 7 + 1},2024-01-{n % 28 + 1:02d} 10:00,"
    f"{['North', 'North', 'north ', 'south', 'NA'][n % 5]},{n % 2 == 0},5,,{['none', 'mild', 'NA'][n % 3]}\n"
    for n in range(100)
)


def test_a_template_comes_from_the_header_alone(tmp_path):
    flags = ["--target", "outcome", "--exclude", "CODE", "--classes", 'none,"mild, or worse"']
    full, empty = (hushtab("schema", saved(tmp_path, content), *flags) for content in (TABLE, HEADER))
    assert full == empty
    assert json.loads(full.out) == {
        "target": "Outcome",
        "classes": ["none", "mild, or worse"],
        "columns": {name: {} for name in ("row", "age", "dose", "seen", "ward", "smoker", "same", "blank")},
    }


def test_a_public_file_fills_the_schema_and_passes_its_check(tmp_path):
    data, output = saved(tmp_path, TABLE), tmp_path / "schema.json"
    outcome = hushtab("schema", data, "--target", "outcome", "--public", "-o", output)
    assert "'row', 'code', 'blank'" in outcome.err
    assert "no privacy" in outcome.err
    assert Schema.load(output) == Schema(
        target="Outcome",
        classes=["mild", "none"],
        columns={
            "age": {"min": 21, "max": 95},
            "dose": {"min": -0.007, "max": -0.001},
            "seen": {"min": "2024-01-01", "max": "2024-01-29"},
            "ward": {"values": ["North", "south"]},
            "smoker": {"values": ["False", "True"]},
            "same": {"min": 4, "max": 6},
        },
    )
    assert hushtab("check", data, "--schema", output).code == 0


def test_declared_details_are_kept(tmp_path):
    partial = Schema(target="outcome", columns={"age": {"min": 0}, "same": {"type": "category"}})
    filled, _ = filled_from_public(opened(saved(tmp_path, TABLE), partial), partial)
    assert filled.columns == {"age": Column(min=0, max=95), "same": Column(values=["5"])}


def test_refusals(tmp_path):
    data, mine = saved(tmp_path, TABLE), saved(tmp_path, "my edits", "schema.json")
    for flags, message in (
        (["--target", "outcome", "-o", mine], "already exists"),
        (["--target", "result"], "no column named 'result'"),
        (["--target", "code", "--public"], "2 to 50 class labels"),
    ):
        outcome = hushtab("schema", data, *flags)
        assert (outcome.code, message in outcome.err) == (2, True)
    assert mine.read_text() == "my edits"
