"""The last step of a fit: the outcome suits its inverse link to what the model predicts."""

from dataclasses import dataclass, replace

from hushtab.arrays import Floats
from hushtab.methods.steered.model import SteeredModel
from hushtab.models.additive import AdditiveModel
from hushtab.privacy.queries import Asker, Rows, View


def calibrated(
    curator: Asker, model: SteeredModel, fitted: SteeredModel, left_out: View[Floats] | None
) -> SteeredModel:
    """`model` is `fitted`, once its rare levels are shrunk and its directions hold.

    Corrections fit their own rows too well, so with any, the `left_out` raw predictions of `fitted` stand in.
    """
    raw: View[Floats] = ModelPredictions(model.additive)
    if left_out and model.corrections:
        dropped = tuple(
            term for term in fitted.corrections if not any(term is kept for kept in model.corrections)
        )
        raw = _Amended(
            left_out, replace(fitted, corrections=dropped).additive, replace(model, corrections=()).additive
        )
    return replace(model, outcome=model.outcome.calibrated(curator, raw, model.rows))


@dataclass(frozen=True, eq=False)
class ModelPredictions(View[Floats]):
    """Raw predictions, [width, rows]."""

    model: AdditiveModel
    lasting = True

    def compute(self, rows: Rows) -> Floats:
        return self.model.raw(rows.x)


@dataclass(frozen=True, eq=False)
class _Amended(View[Floats]):
    """Raw predictions with some terms exchanged for others. Each part is exact, so rows stay independent."""

    raw: View[Floats]
    removed: AdditiveModel
    added: AdditiveModel
    lasting = True

    def compute(self, rows: Rows) -> Floats:
        return rows.derived(self.raw) + (self.added.raw(rows.x) - self.removed.raw(rows.x))
