"""A batch of labelled contexts, and the statistics that tell which features matter in each."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from hushtab.backbones.icl.features import FeatureMap
from hushtab.tables.layout import Layout

TABLE_FACTS = 6
PARTNERS = 12  # the strongest features, against which interactions are looked for
ROWS_TRAINED, COLUMNS_TRAINED, CLASSES_TRAINED = 2400, 200, 30


class Context:
    """`x` is [batch, rows, columns] and `y` is [batch, rows], with -1 on padding."""

    def __init__(self, x: Tensor, y: Tensor, layout: Layout, *, compact: bool) -> None:
        self.features = FeatureMap(x, y >= 0, layout, compact=compact)
        self.present = (y >= 0).float()[..., None]  # [batch, rows, 1]
        self.labels = one_hot(y.clamp(min=0), layout.classes) * self.present
        self.rows = self.present.sum(1, keepdim=True).clamp(min=1)  # [batch, 1, 1]
        counts = self.labels.sum(1, keepdim=True) + 1 / layout.classes
        self.shares = counts / counts.sum(-1, keepdim=True)  # [batch, 1, classes]
        # Squared z-score of each feature against the labels, [batch, features].
        self.evidence = self._association(self.residuals(self.shares.log()))

    def residuals(self, logits: Tensor) -> Tensor:
        return (self.labels - logits.softmax(-1)) * self.present

    def table_facts(self) -> Tensor:
        """Returns [batch, TABLE_FACTS]. Sizes are capped at those met in pretraining."""
        rows, shares = self.rows[:, 0, 0], self.shares[:, 0]
        facts = [
            rows.clamp(max=ROWS_TRAINED).log() / 2 - 2,
            torch.full_like(rows, min(self.features.columns, COLUMNS_TRAINED)).log() - 2.5,
            torch.full_like(rows, min(shares.shape[1], CLASSES_TRAINED)).log() - 1,
            shares.amax(1) * 4 - 2,
            (rows * (1 - shares.amax(1))).clamp(max=ROWS_TRAINED / 2).log1p() / 2 - 1.5,
            rows.rsqrt() * 4,
        ]
        return torch.stack(facts, -1)

    def skill(self, logits: Tensor) -> Tensor:
        """How far leave-one-out `logits` beat the class shares, [batch, 2]."""
        gain = (self.labels * (logits.log_softmax(-1) - self.shares.log())).sum((1, 2))
        entropy = -(self.labels * self.shares.log()).sum((1, 2))
        return torch.stack([(2 * gain / (entropy + 1)).clamp(min=-2), gain.asinh() / 3], -1)

    def interactions(self, residuals: Tensor) -> Tensor:
        """Evidence that a feature changes the effect of a strong one, [batch, features, 2]."""
        features, metric = self.features, self.features.metric
        partners = self.evidence[:, :metric].topk(min(PARTNERS, metric)).indices
        strong = features.context.take_along_dim(partners[:, None], -1)  # [batch, rows, partners]
        products = (strong[..., None] * residuals[:, :, None]).flatten(2)
        signal = torch.unflatten((features.context.mT @ products).square(), 2, (partners.shape[1], -1))
        noise = features.context.square().mT @ (strong.square() * residuals.square().sum(-1, True))
        elsewhere = features.column[:, None] != features.column[partners][:, None]
        scores = signal.sum(-1) / (noise + 0.5) * elsewhere
        return torch.stack([scores.mean(-1), scores.amax(-1)], -1).log1p()

    def _association(self, residuals: Tensor) -> Tensor:
        """Pearson's statistic per class: about 1 for a feature that is pure noise."""
        features = self.features.context
        spread = residuals.square().sum(1, keepdim=True) + 0.5
        size = features.square().sum(1) / self.rows[:, 0] + 1e-3
        return ((features.mT @ residuals).square() / spread).mean(-1) / size
