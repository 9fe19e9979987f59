"""The last step of a fit: the outcome suits its inverse link to what the model predicts."""

from dataclasses import dataclass, replace

from hushtab.arrays import Floats
from hushtab.methods.steered.model import SteeredModel
from hushtab.models.additive import AdditiveModel
from hushtab.privacy.queries import Asker, Rows, View


def calibrated(curator: Asker, model: SteeredModel, left_out: View[Floats] | None) -> SteeredModel:
    """Corrections fit their own rows too well, so with any, the `left_out` raw predictions stand in."""
    raw = left_out if left_out and model.corrections else ModelPredictions(model.additive)
    return replace(model, outcome=model.outcome.calibrated(curator, raw, model.rows))


@dataclass(frozen=True, eq=False)
class ModelPredictions(View[Floats]):
    """Raw predictions, [width, rows]."""

    model: AdditiveModel
    lasting = True

    def compute(self, rows: Rows) -> Floats:
        return self.model.raw(rows.x)
