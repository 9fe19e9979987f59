import numpy as np
import pytest
import torch

from hushtab.audit.studies.fine_tuning import Schedule, fine_tune, fine_tuning
from hushtab.audit.targets.leaky import LeakyControl
from hushtab.backbones.registry import load_backbone
from hushtab.errors import InputError
from support.audits import encoded_rows, quick
from support.checkpoints import tiny_checkpoint


class Memoriser(LeakyControl):
    """The leaky control, plus weights that can learn any row by heart."""

    def __init__(self):
        torch.manual_seed(0)
        self.waves = torch.randn(9, 2000) * 3
        self.network = torch.nn.Linear(2000, 2, bias=False)
        torch.nn.init.zeros_(self.network.weight)

    def logits(self, x, y, queries, layout):
        return self.network(torch.sin(torch.from_numpy(queries).float() @ self.waves))

    def condition(self, x, y, layout):
        vote, backbone = super().condition(x, y, layout), self

        class Predictor:
            def probabilities(self, queries, tap=None):
                learned = backbone.logits(x, y, queries, layout).softmax(-1).numpy()
                return (vote.probabilities(queries, tap) + learned) / 2

        return Predictor()


def test_the_study_finds_rows_that_fine_tuning_memorised():
    report = fine_tuning(encoded_rows(400), Memoriser(), Schedule(30, 0.001), quick(repeats=2))
    before, after, context_before, context_after = report["results"]
    assert before["attacks"]["rmia"]["auc"] == pytest.approx(0.5, abs=0.07)
    assert before["attacks"]["confidence-shift"]["auc"] == 0.5
    assert after["attacks"]["confidence-shift"]["auc"] > 0.95
    assert after["attacks"]["rmia"]["auc"] > 0.8
    assert after["confidence_shift"]["members"] > after["confidence_shift"]["non_members"] + 0.1
    assert (
        context_after["attacks"]["amia"] == context_before["attacks"]["amia"]
    )  # its attention has no weights


@pytest.mark.parametrize("name", ["icl", "tabdpt"])
def test_fine_tuning_changes_a_copy_and_not_the_original(name, tmp_path):
    if name != "icl":
        pytest.importorskip(name)
    backbone = load_backbone(name, None if name == "icl" else tiny_checkpoint(name, tmp_path))
    rows = encoded_rows(90, numbers=4)

    def loss(model):
        probabilities = model.condition(rows.x[:60], rows.y[:60], rows.layout).probabilities(rows.x[60:])
        return -np.log(probabilities[np.arange(30), rows.y[60:]]).mean()

    before = loss(backbone)
    assert abs(loss(fine_tune(backbone, rows, Schedule(3, 1e-3), seed=0)) - before) > 1e-4
    assert loss(backbone) == pytest.approx(before, abs=1e-6)


def test_a_backbone_without_trainable_weights_is_refused():
    with pytest.raises(InputError, match="icl or tabdpt"):
        fine_tuning(encoded_rows(), LeakyControl(), Schedule(1, 0.1), quick())
