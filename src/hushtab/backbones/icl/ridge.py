"""Ridge steps towards an additive logistic model, with penalties that the network chooses."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from hushtab.backbones.icl.context import Context
from hushtab.backbones.icl.features import FIRST_WAVE, KINDS
from hushtab.backbones.icl.relevance import Beliefs, Relevance, zeroed

FIT_STATISTICS = 6
ROWS_IN_SINGLE_PRECISION = 2400  # past this the normal equations are too ill-conditioned


class RidgeFit(NamedTuple):
    """Logits here are offsets from the log class shares."""

    coefficients: Tensor  # [batch, features + 1, classes]; the last is the intercept
    fitted: Tensor  # [batch, rows, classes]
    left_out: Tensor  # the same, as if each row had been left out of the fit
    statistics: Tensor  # [batch, features, FIT_STATISTICS]

    def logits(self, features: Tensor) -> Tensor:
        return features @ self.coefficients[:, :-1] + self.coefficients[:, -1:]


def empty_fit(context: Context) -> RidgeFit:
    batch, _, features = context.features.context.shape
    logits = torch.zeros_like(context.labels)
    coefficients = logits.new_zeros(batch, features + 1, logits.shape[-1])
    unfitted = logits.new_zeros(batch, features, FIT_STATISTICS - 2)
    return RidgeFit(coefficients, logits, logits, torch.cat([_marginal(context), unfitted], -1))


def solve_ridge(design: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Ridge with a unit penalty. Returns coefficients, row leverages and feature leverages."""
    rows, features = design.shape[1:]
    if rows > ROWS_IN_SINGLE_PRECISION:
        design, targets = design.double(), targets.double()
    identity = torch.eye(min(rows, features), dtype=design.dtype, device=design.device)
    # inv_ex never raises, so one context cannot stop the others in its batch.
    if features <= rows:
        solver = torch.linalg.inv_ex(design.mT @ design + identity).inverse @ design.mT
    else:
        solver = design.mT @ torch.linalg.inv_ex(design @ design.mT + identity).inverse
    influence = solver * design.mT  # [batch, features, rows]
    return (solver @ targets).float(), influence.sum(1).float(), influence.sum(2).float()


class RidgeStep(nn.Module):
    """One Newton step. All classes share a row's curvature, so one solve serves any number."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.relevance = Relevance(width, FIT_STATISTICS, 2)
        self.variance = zeroed(width + FIT_STATISTICS, 1)
        self.controls = zeroed(width, 4)
        waves = torch.arange(KINDS - FIRST_WAVE)
        self.by_kind = nn.Parameter(torch.cat([torch.full([FIRST_WAVE], -1.0), -2 - 0.5 * waves]))

    def forward(self, context: Context, beliefs: Beliefs, last: RidgeFit) -> tuple[Beliefs, RidgeFit]:
        features, base = context.features, context.shares.log()
        skill = context.skill(base + last.left_out)
        beliefs = self.relevance(beliefs, features, last.statistics, skill)
        level, pace, floor, keep = self.controls(beliefs.table)[:, None].split(1, -1)

        log_variance = self.variance(torch.cat([beliefs.features, last.statistics], -1)).mT + level
        log_variance = log_variance + self.by_kind[features.kind] - math.log(features.columns)
        log_variance = log_variance + 0.5 * context.evidence[:, None].log1p()
        log_variance = 3 - nn.functional.softplus(3 - log_variance)
        prior = pad((log_variance / 2).exp(), (0, 1), value=1.0)  # [batch, 1, features + 1]

        start = last.fitted * (1 + keep.tanh() / 2)
        top = (base + start).softmax(-1).amax(-1, keepdim=True)
        curvature = 2 * top * (1 - top) + 0.02 * (2 * floor.tanh()).exp()
        working = start + pace.tanh().exp() * context.residuals(base + start) / curvature
        root = curvature.sqrt() * context.present
        design = pad(features.context, (0, 1), value=1.0)
        scaled, by_row, by_feature = solve_ridge(design * prior * root, working * root)

        coefficients = scaled * prior.mT
        fitted = design @ coefficients
        leverage = by_row[..., None].clamp(0, 0.98)
        left_out = fitted - leverage / (1 - leverage) * (working - fitted)
        size, learnt = scaled[:, :-1].square().mean(-1), by_feature[:, :-1].clamp(0, 1)
        statistics = [
            (size / (learnt + 1e-3)).log1p(),  # MacKay's factor for re-estimating the variance
            (coefficients[:, :-1].square().mean(-1) + 1e-4).log() / 3 + 2,
            learnt * 2,
            log_variance[:, 0] / 3 + 1,
        ]
        described = torch.cat([_marginal(context), torch.stack(statistics, -1).detach()], -1)
        return beliefs, RidgeFit(coefficients, fitted, left_out, described)


def _marginal(context: Context) -> Tensor:
    correlation = (context.evidence / context.rows[:, 0]).sqrt()
    return torch.stack([context.evidence.clamp(max=1000).log1p() / 2, 3 * correlation], -1)
