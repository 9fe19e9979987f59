"""An invented population and a fixed model of it, whose true scores are known."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from hushtab.outcomes.classes import Classes
from hushtab.privacy.curator import Curator
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.rows.sources import LocalRows
from hushtab.release.holdout import score_holdout


@dataclass(frozen=True)
class Population:
    classes: int = 2
    strength: float = 1.2  # the deviation of each class's true logit
    rarity: float = 0.0  # taken off the last class's logit
    overconfidence: float = 1.0  # what the model multiplies the true logits by
    discrete: bool = False  # the model gives only a few distinct scores

    @property
    def outcome(self):
        return Classes(self.classes)

    def draw(self, size, random):
        x = random.standard_normal((size, self.classes))
        x = self.strength * (np.sign(x) if self.discrete else x)
        x[:, -1] -= self.rarity
        return x, (x + random.gumbel(size=x.shape)).argmax(axis=1)

    def rowwise_probabilities(self, x):
        return softmax(self.overconfidence * x, axis=1)

    @cached_property
    def _census(self):
        x, y = self.draw(400_000, np.random.default_rng(0))
        return self.rowwise_probabilities(x), y

    @cached_property
    def _auc(self):
        p, y = self._census
        return roc_auc_score(y, p[:, 1]) if self.classes == 2 else roc_auc_score(y, p, multi_class="ovr")

    def score(self, size, epsilon, random):
        curator = Curator(LocalRows.of_arrays(*self.draw(size, random)), Guarantee.request(epsilon=epsilon))
        return score_holdout(curator, self)

    def coverage(self, scores):
        """The share of the intervals of AUC, of log loss and of calibration that hold the truth."""
        p, y = self._census
        loss = np.minimum(-np.log(p[np.arange(len(y)), y]), scores[0].loss_cap).mean()
        order = np.argsort(p, axis=0)
        ranked, hits = np.take_along_axis(p, order, 0).T.copy(), (y[order] == range(self.classes)).cumsum(0)

        def observed(point):
            start, end = np.searchsorted(ranked[point.label], [point.start, point.end]).clip(max=len(y) - 1)
            return (hits[end, point.label] - hits[start, point.label]) / max(end - start, 1)

        def share(pairs):
            return np.mean([estimate.low <= truth <= estimate.high for estimate, truth in pairs])

        return (
            share((score.auc, self._auc) for score in scores),
            share((score.log_loss, loss) for score in scores),
            share((point.observed, observed(point)) for score in scores for point in score.calibration),
        )
