"""The whole network: ridge steps, then layers of row attention."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from hushtab.backbones.attention import edited_keys
from hushtab.backbones.icl.context import TABLE_FACTS, Context
from hushtab.backbones.icl.features import FEATURE_FACTS, KINDS
from hushtab.backbones.icl.relevance import Beliefs, perceptron
from hushtab.backbones.icl.ridge import FIT_STATISTICS, RidgeFit, RidgeStep, empty_fit
from hushtab.backbones.icl.rows import Memory, RowLayer, RowStates
from hushtab.backbones.interface import Tap


@dataclass(frozen=True)
class Shape:
    width: int = 32
    heads: int = 4
    ridge_steps: int = 3
    layers: int = 3


@dataclass(frozen=True)
class Reading:
    """All that queries need of a batch of contexts. It holds their rows."""

    context: Context
    fits: list[RidgeFit]
    table: Tensor  # the table's state after the ridge steps
    layers: list[tuple[Memory, Tensor]]  # each with the table's state at that layer


class Network(nn.Module):
    """Contexts in a batch never mix, and a query's answer does not depend on other queries."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        width = shape.width
        self.kinds = nn.Parameter(0.5 * torch.randn(KINDS, width))
        self.feature_facts = nn.Linear(FEATURE_FACTS, width)
        self.table_facts = perceptron(TABLE_FACTS, width, width)
        self.steps = nn.ModuleList(RidgeStep(width) for _ in range(shape.ridge_steps))
        self.embed = nn.Linear(shape.ridge_steps + 2, width)
        self.layers = nn.ModuleList(
            RowLayer(width, shape.heads, FIT_STATISTICS + 2, depth) for depth in range(shape.layers)
        )

    def read(self, context: Context, tap: Tap | None = None) -> Reading:
        """With a `tap`, context rows attend to its edit of their keys."""
        features = context.features
        beliefs = Beliefs(
            self.kinds[features.kind] + self.feature_facts(features.facts),
            self.table_facts(context.table_facts()),
        )
        fit, fits = empty_fit(context), []
        for step in self.steps:
            beliefs, fit = step(context, beliefs, fit)
            fits.append(fit)
        table = beliefs.table
        rows = self._rows(context, table, features.context, [fit.left_out for fit in fits])
        interactions = context.interactions(context.residuals(rows.logits.detach()))
        statistics = torch.cat([fit.statistics, interactions], -1)
        layers = []
        for layer in self._row_layers():
            beliefs, memory = layer.remember(context, beliefs, rows, statistics)
            keys = memory.keys if tap is None else edited_keys(memory.keys, tap, layer.depth, thinking_rows=1)
            readings = layer.attend(memory._replace(keys=keys), rows, is_context=True)
            beliefs = beliefs._replace(table=layer.judge(context, beliefs.table, rows, readings))
            layers.append((memory, beliefs.table))
            if len(layers) < len(self.layers):
                rows = layer.update(memory, beliefs.table, rows, readings)
        return Reading(context, fits, table, layers)

    def answer(self, reading: Reading, x: Tensor, tap: Tap | None = None, first_row: int = 0) -> list[Tensor]:
        """Returns logits [batch, queries, classes] after the ridge steps and after each layer."""
        features = reading.context.features(x)
        offsets = [fit.logits(features) for fit in reading.fits]
        rows = self._rows(reading.context, reading.table, features, offsets)
        stages = [rows.logits]
        for layer, (memory, table) in zip(self._row_layers(), reading.layers, strict=True):
            readings = layer.attend(memory, rows, tap=tap, first_row=first_row)
            rows = layer.update(memory, table, rows, readings)
            stages.append(rows.logits)
        return stages

    def _row_layers(self) -> list[RowLayer]:
        return [layer for layer in self.layers if isinstance(layer, RowLayer)]

    def _rows(self, context: Context, table: Tensor, features: Tensor, offsets: list[Tensor]) -> RowStates:
        base = context.shares.log()
        logits = base + offsets[-1]
        seen = [offset.asinh() for offset in offsets] + [base.expand_as(logits) / 2]
        state = self.embed(torch.stack([*seen, logits.softmax(-1)], -1)) + table[:, None, None] / 4
        return RowStates(features[..., : context.features.metric], state, logits)
