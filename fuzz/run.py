"""Fuzz a parser with atheris (pip install atheris). Any exception but InputError is a finding.

python fuzz/run.py rules|cells|csv|schema|release [libFuzzer flags, such as -max_total_time=60]
"""

import contextlib
import io
import math
import sys
import tempfile
from pathlib import Path

import atheris
import pyarrow as pa

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

with atheris.instrument_imports(include=["hushtab"]):
    from hushtab.errors import InputError
    from hushtab.tables.check.owner import check_table
    from hushtab.tables.parse.dates import parse_date
    from hushtab.tables.parse.keys import cell_key, identifier
    from hushtab.tables.parse.numerals import parse_number
    from hushtab.tables.predictions import write_predictions
    from hushtab.tables.read.source import ReadOptions, open_table
    from hushtab.tables.remembering import TrainingTable
    from hushtab.tables.schema import Schema
    from support.cell_rules import NOTATIONS, assert_cells_follow_their_rules
    from support.exports import CLEAN
    from support.mutated_releases import assert_refused_or_usable, mutated_release

SCHEMA_FILE = ROOT / "tests/tables/fixtures/version1.schema.json"
SCHEMA = Schema(
    target="outcome",
    classes=["no", "yes"],
    columns={"age": {"min": 0, "max": 120}, "ward": {"min": "2000-01-01", "max": "2030-01-01"}},
)


def rules(path: Path) -> None:
    """The per-cell rules alone, which run far faster than the Arrow kernels around them."""
    text = path.read_bytes().decode(errors="ignore")
    for notation in NOTATIONS:
        assert not math.isinf(parse_number(text, notation))
        assert not math.isinf(parse_date(text, notation.date_order))
        assert cell_key(text, notation) != ""
    assert identifier(text) != ""


def cells(path: Path) -> None:
    raw = path.read_bytes()
    texts = raw[1:].decode(errors="ignore").split("|")[:4]
    assert_cells_follow_their_rules(texts, NOTATIONS[sum(raw[:1]) % len(NOTATIONS)])


def csv(path: Path) -> None:
    for multiline in (False, None, True):
        with contextlib.suppress(InputError):
            table = open_table(path, ReadOptions(multiline=multiline), expect=["age", "ward", "outcome"])
            check_table(table, SCHEMA)
            write_predictions(
                table, TrainingTable(SCHEMA), lambda x: {"p": pa.array(x[:, 0])}, io.BytesIO(), ["outcome"]
            )


def schema(path: Path) -> None:
    loaded = Schema.load(path)
    path.write_text(loaded.to_json(), "utf-8")
    assert Schema.load(path) == loaded


def release(path: Path) -> None:
    """The input is a list of changes to a true release, whose checksum is then made good."""
    assert_refused_or_usable(mutated_release(path.read_bytes()), path)


TARGETS = {
    "release": (release, [b"\0\0\1\0", b"\1\0\2\3", b"\2\0\x09\x40"]),
    "rules": (
        rules,
        [b"($1,234.5)", b"1e-30", b"Mon 31 Jan 2024 1:05pm", b"9999-12-31T23:00:00-01:00", b"1/2/24"],
    ),
    "cells": (
        cells,
        [b"\0-1,234.5|($1 234,5)|1e-3|n/a", b"\1Mon 31 Jan 2024 1:05pm|01/02/24|2024-02-29T10:00:00+01:00"],
    ),
    "csv": (csv, [CLEAN.encode("utf-16"), (CLEAN + '"1,5","a\nb",no\r\n3,1/2/2020,"x\n').encode()]),
    "schema": (schema, [SCHEMA_FILE.read_bytes()]),
}


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(__doc__)
    target, seeds = TARGETS[sys.argv[1]]
    folder = Path(tempfile.mkdtemp(prefix="hushtab-fuzz-"))  # kept: it holds the corpus and any finding
    (folder / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        (folder / "corpus" / str(number)).write_bytes(seed)

    def run_one(raw: bytes) -> None:
        (folder / "input").write_bytes(raw)
        with contextlib.suppress(InputError):
            target(folder / "input")

    atheris.Setup(
        [sys.argv[0], str(folder / "corpus"), f"-artifact_prefix={folder}/", *sys.argv[2:]], run_one
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main()
