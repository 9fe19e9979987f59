"""Releases of format 4, and schemas of version 3, as they were first written. Never regenerate one."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest

from hushtab import Schema
from support.cli import hushtab

FIXTURES = Path(__file__).parent / "fixtures" / "outcomes"  # of invented tables


@pytest.mark.parametrize("name", ["number", "cost", "count", "survival", "weighted-classes"])
def test_a_stored_release_still_opens_whole_and_predicts_the_same(name):
    release = FIXTURES / f"format-4-{name}.hush"
    expected = json.loads(release.with_suffix(".json").read_text("utf-8"))
    written = hushtab("predict", release, FIXTURES / "rows.csv", *expected["flags"]).out
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(written)), pd.DataFrame(expected["predictions"]), rtol=1e-6
    )
    assert json.loads(hushtab("inspect", release, "--json").out).items() >= expected["inspect"].items()


def test_a_stored_schema_of_version_3_loads_and_saves_unchanged():
    schema = Schema.load(stored := FIXTURES / "version3.schema.json")
    assert (schema.version, schema.kind, schema.outcome.event_values) == (3, "survival", ["dead", 2])
    assert (schema.weight.max, schema.columns["age"].direction) == (3, "up")
    assert schema.to_json() == stored.read_text("utf-8")
