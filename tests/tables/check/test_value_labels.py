import numpy as np
import pandas as pd
import pytest

from hushtab import PrivateClassifier
from hushtab.tables.check.owner import check_table
from hushtab.tables.read.source import ReadOptions, open_table
from hushtab.tables.schema import Schema

pyreadstat = pytest.importorskip("pyreadstat")

KIDS = np.arange(200) % 5.0
FRAME = pd.DataFrame({"kids": KIDS, "age": np.where(KIDS == 1, 99, 20 + 9 * KIDS), "y": KIDS % 2})
LABELS = {"kids": {0: "None", 4: "4 or more"}, "age": {99: "Refused"}, "y": {0: "no", 1: "yes"}}
KIDS_AS_NUMBER = Schema(target="y", classes=["no", "yes"], columns={"kids": {"min": 0, "max": 9}})


@pytest.fixture(params=["sav", "dta"])
def path(request, tmp_path):
    write = {"sav": pyreadstat.write_sav, "dta": pyreadstat.write_dta}[request.param]
    write(FRAME, tmp_path / "table", variable_value_labels=LABELS)
    return tmp_path / "table"


@pytest.mark.parametrize(
    "schema",
    [
        Schema(target="y", columns=KIDS_AS_NUMBER.columns),
        Schema(target="kids", outcome={"type": "count"}, columns={"y": {}}),
        Schema(target="kids", outcome={"type": "survival", "event": "y"}, columns={"age": {}}),
        Schema(target="y", weight={"column": "kids"}, columns={"age": {}}),
    ],
)
def test_labelled_measurements_are_refused_until_the_codes_are_read(path, schema):
    (refusal,) = check_table(open_table(path), schema).refusals
    assert all(text in refusal for text in ("'kids'", "--no-value-labels"))
    assert not check_table(open_table(path, ReadOptions(value_labels=False)), schema).refusals


def test_a_label_that_means_missing_is_not_refused(path):
    columns = {"age": {"type": "number"}, "kids": {"censored": True, "missing": ["None"]}}
    findings = check_table(open_table(path), Schema(target="y", columns=columns))
    (notice,) = [text for text in findings.notices if "--no-value-labels" in text]
    assert ("'age': 40 cells" in notice, findings.refusals) == (True, [])


def test_an_open_column_and_a_prediction_name_the_flag(path):
    findings = check_table(open_table(path), Schema(target="y", columns={"age": {}}))
    assert "--no-value-labels" in dict(findings.columns)["age"]
    fitted = PrivateClassifier(schema=KIDS_AS_NUMBER).fit({"kids": KIDS}, np.where(KIDS > 1, "yes", "no"))
    with pytest.warns(UserWarning, match="'kids': 80 cells .*with a value label"):
        fitted.predict(path)
