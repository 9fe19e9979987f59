"""The part of the network that looks at features, not rows, and decides how much each matters."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from hushtab.backbones.icl.features import KINDS, FeatureMap


class Beliefs(NamedTuple):
    """What the network has made of a context so far."""

    features: Tensor  # [batch, features, width]
    table: Tensor  # [batch, width]


def zeroed(inputs: int, outputs: int) -> nn.Linear:
    """A layer that starts silent, so that the untrained network is already a sound learner."""
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def perceptron(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.SiLU(), nn.Linear(hidden, outputs))


class Relevance(nn.Module):
    """Updates the beliefs from new statistics, sharing them within a column, a kind and a table."""

    def __init__(self, width: int, feature_statistics: int, table_statistics: int) -> None:
        super().__init__()
        self.read = nn.Linear(width + feature_statistics, width)
        self.table = perceptron(3 * width + table_statistics, 2 * width, width)
        self.write = perceptron(4 * width, 2 * width, width)

    def forward(
        self, beliefs: Beliefs, features: FeatureMap, by_feature: Tensor, by_table: Tensor
    ) -> Beliefs:
        live = features.live[..., None].float()
        read = silu(self.read(torch.cat([beliefs.features, by_feature], -1))) * live
        mean = read.sum(1) / live.sum(1).clamp(min=1)
        peak = (read + live - 1).amax(1)  # a constant feature counts as -1, below any SiLU
        table = beliefs.table + self.table(torch.cat([beliefs.table, mean, peak, by_table], -1))
        shared = [
            read,
            _group_means(read, live, features.column, features.columns),
            _group_means(read, live, features.kind, KINDS),
            table[:, None].expand_as(read),
        ]
        return Beliefs(beliefs.features + self.write(torch.cat(shared, -1)), table)


def _group_means(values: Tensor, live: Tensor, group: Tensor, groups: int) -> Tensor:
    totals = values.new_zeros(len(values), groups, values.shape[-1]).index_add(1, group, values)
    counts = live.new_zeros(len(live), groups, 1).index_add(1, group, live)
    return (totals / counts.clamp(min=1)).index_select(1, group)
