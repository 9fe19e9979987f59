import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from hushtab.audit import audit_predictions
from hushtab.errors import InputError


def predictions(rows=200):
    random = np.random.default_rng(0)
    member, label = np.arange(rows) % 2, random.integers(2, size=rows)
    confidence = (random.random(rows) + 0.5 * member) / 1.5
    positive = np.where(label, confidence, 1 - confidence)
    table = pd.DataFrame({"proba_1": positive, "proba_0": 1 - positive, "label": label, "in": member})
    return table, confidence


def run(table):
    return audit_predictions(table, target="label", member="in")


@pytest.mark.parametrize("spelling", [(0, 1), (False, True), ("No", "YES"), (0.0, 1.0)])
def test_the_auc_is_that_of_the_true_label_probability(spelling, tmp_path):
    table, confidence = predictions()
    expected = roc_auc_score(table["in"], confidence)
    table["in"] = np.array(spelling)[table["in"]]
    table.to_csv(tmp_path / "predictions.csv", index=False)
    for data in (table, tmp_path / "predictions.csv"):
        assert run(data).report["attacks"]["attack-p"]["auc"] == pytest.approx(expected)


def test_unknown_labels_count_as_unseen_and_blank_ones_are_left_out(tmp_path):
    table = predictions()[0].astype({"label": object})
    table.loc[[0, 2, 4], "label"], table.loc[1, "label"] = 2, None
    audit = run(table)
    assert (audit.report["rows"]["unseen_class"], audit.report["rows"]["unlabelled"]) == (3, 1)
    audit.save_row_risks(tmp_path / "risks.csv")
    assert pd.read_csv(tmp_path / "risks.csv")["row"].tolist() == list(range(4, 201, 2))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="proba_0"), "for each class"),
        (lambda table: table.assign(proba_0=1.0), "add up to 1"),
        (lambda table: table.assign(proba_0=np.nan), "row 1"),
        (lambda table: table.assign(label="cat"), "No label"),
        (lambda table: table.assign(**{"in": 2}), "1 or 0"),
        (lambda table: table.assign(**{"in": 1}), "200 and 0"),
        (lambda table: table[:0], "no rows"),
    ],
)
def test_a_malformed_table_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        run(change(predictions()[0]))
