"""Attention between rows. It starts as kernel regression on what the ridge steps left unexplained.

Every row has one state per class and all classes share the weights, so any number of classes fits.
A context row never attends to itself, which makes its state look like that of a query.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, pad, silu

from hushtab.backbones.attention import BLOCK_WEIGHTS, tapped_attention
from hushtab.backbones.icl.context import ROWS_TRAINED, Context
from hushtab.backbones.icl.relevance import Beliefs, Relevance, perceptron, zeroed
from hushtab.backbones.interface import Tap

LEARNED_VALUES = 2
VALUES = 3 + LEARNED_VALUES  # per class: label, probability, curvature, then the learned ones
PROPOSALS = 2  # changes to the logits that each head proposes
READINGS = PROPOSALS + 2 + LEARNED_VALUES
FAR = -1e4  # the score of padding


class RowStates(NamedTuple):
    metric: Tensor  # [batch, rows, metric features]
    state: Tensor  # [batch, rows, classes, width]
    logits: Tensor  # [batch, rows, classes]


class Memory(NamedTuple):
    """What one layer keeps of a context. Entry 0 is a sink, which a lonely query attends to."""

    stretch: Tensor  # [batch, heads, metric features + classes]: each head's distance
    keys: Tensor  # [batch, heads, 1 + rows, size]
    values: Tensor  # [batch, 1 + rows, classes * VALUES + 1]
    shares: Tensor  # [batch, 1, classes]


class RowLayer(nn.Module):
    def __init__(self, width: int, heads: int, statistics: int, depth: int) -> None:
        super().__init__()
        self.heads, self.depth = heads, depth
        self.relevance = Relevance(width, statistics, 2)
        self.focus = zeroed(width + statistics, heads)
        self.controls = zeroed(width, 3 * heads)
        self.sharpness = nn.Parameter(torch.linspace(-1.5, 1.5, heads) + 0.4 * depth)
        self.value = nn.Linear(width, 2 * LEARNED_VALUES)
        proposals = heads * PROPOSALS
        self.review = perceptron(width + 2 * proposals, 2 * width, width)
        self.steer = nn.Linear(width, 2 * width)
        self.read = nn.Linear(width + heads * READINGS + 2, 2 * width)
        self.rivals = nn.Linear(width, 2 * width, bias=False)
        self.write = nn.Linear(2 * width, width)
        self.gates = zeroed(width, proposals + 2)
        self.table_gates = zeroed(width, proposals + 2)

    def remember(
        self, context: Context, beliefs: Beliefs, rows: RowStates, statistics: Tensor
    ) -> tuple[Beliefs, Memory]:
        """Chooses each head's distance, and lays out the context's keys and values."""
        features, metric = context.features, context.features.metric
        beliefs = self.relevance(beliefs, features, statistics, context.skill(rows.logits))
        controls = self.controls(beliefs.table)[..., None].clamp(-6, 6)
        sharpness, on_logits, trust = controls.chunk(3, 1)  # each [batch, heads, 1]
        focus = self.focus(torch.cat([beliefs.features, statistics], -1)[:, :metric]).mT
        focus = focus + 0.7 * context.evidence[:, None, :metric].log1p()
        focus = focus.masked_fill(~features.live[:, None, :metric], FAR).softmax(-1)
        crowding = 0.4 * context.rows.clamp(max=4 * ROWS_TRAINED).log()
        total = (sharpness + self.sharpness[:, None] + crowding).clamp(max=8).exp()
        classes = rows.logits.shape[-1]
        stretch = torch.cat([focus * total, (on_logits - 1).exp().expand(-1, -1, classes)], -1)

        # With the queries of `attend`, a score is trust - (stretched distance squared) / 2.
        places = _places(rows)
        offset = trust - 1 - stretch @ places.square().mT / 2 + FAR * (1 - context.present.mT)
        own_head = torch.eye(self.heads, device=places.device)[:, None]
        own_head = own_head.expand(len(places), -1, places.shape[1], -1)
        keys = torch.cat([places[:, None] * stretch[:, :, None], own_head, offset[..., None]], -1)

        labels, chance = context.labels[..., None], rows.logits.softmax(-1)[..., None]
        plain, by_error = self.value(_normal(rows.state)).chunk(2, -1)
        learned = 0.3 * plain + by_error * (labels - chance)
        values = torch.cat([labels, chance, chance * (1 - chance), learned], -1).flatten(2)
        sink = pad(values.new_ones(len(values), 1, 1), (values.shape[-1], 0))
        values = torch.cat([sink, pad(values, (0, 1))], 1)
        return beliefs, Memory(stretch, pad(keys, (0, 0, 1, 0)), values, context.shares)

    def attend(
        self,
        memory: Memory,
        rows: RowStates,
        *,
        is_context: bool = False,
        tap: Tap | None = None,
        first_row: int = 0,
    ) -> Tensor:
        """Returns what each head reads, [batch, rows, classes, READINGS, heads]."""
        places = _places(rows)
        lengths = places.square() @ memory.stretch.mT / -2
        queries = torch.cat([places, lengths, torch.ones_like(places[..., :1])], -1)
        if tap is None:
            mixed = _attention(queries, memory, hide_self=is_context)
        else:
            mixed = tapped_attention(
                queries[:, None],
                memory.keys,
                memory.values[:, None],
                tap,
                layer=self.depth,
                scale=1.0,
                first_row=first_row,
                thinking_rows=1,
            ).transpose(1, 2)
        sink = mixed[..., -1:] + 1e-4  # [batch, rows, heads, 1]
        label, chance, curvature, *learned = torch.unflatten(mixed[..., :-1], -1, (-1, VALUES)).unbind(-1)
        newton = (label - chance) / (curvature + sink)
        own = rows.logits.softmax(-1)[:, :, None] + 1e-4
        local = ((label + sink * own) / own).log()
        readings = [3 * (newton / 3).tanh(), local, 2 * label, sink.log().expand_as(label) / 3]
        return torch.stack(readings + learned, 2).permute(0, 1, 4, 2, 3)

    def judge(self, context: Context, table: Tensor, rows: RowStates, readings: Tensor) -> Tensor:
        """Updates the table's state with how well each proposal would fix the context's errors."""
        proposals = readings[..., :PROPOSALS, :].flatten(3).detach()
        chance = rows.logits.detach().softmax(-1)[..., None]
        centred = proposals - (proposals * chance).sum(2, keepdim=True)
        slope = (centred * context.labels[..., None]).sum((1, 2))
        bend = (centred.square() * chance * context.present[..., None]).sum((1, 2))
        scores = [(slope / (bend + 4)).clamp(-2, 2) * 2, (slope / (bend + 1).sqrt()).asinh()]
        judged: Tensor = table + self.review(torch.cat([table, *scores], -1))
        return judged

    def update(self, memory: Memory, table: Tensor, rows: RowStates, readings: Tensor) -> RowStates:
        log_chance = rows.logits.log_softmax(-1)[..., None]
        chance, state = log_chance.exp(), _normal(rows.state)
        seen = torch.cat([state, readings.flatten(3), log_chance.clamp(min=-12) / 3, chance], -1)
        around = self.rivals((state * chance).sum(2)) + self.steer(table)[:, None]
        state = rows.state + self.write(silu(self.read(seen) + around[:, :, None]))

        gates = self.gates(_normal(state)) + self.table_gates(table)[:, None, None]
        lift = log_chance - memory.shares.log()[..., None]
        proposals = readings[..., :PROPOSALS, :].flatten(3)
        change = (proposals * (gates[..., 2:] + 0.1)).sum(-1) / self.heads
        change = change + gates[..., 0] / 2 + gates[..., 1].tanh() * lift[..., 0] / 2
        return RowStates(rows.metric, state, log_chance[..., 0] + change)


def _normal(state: Tensor) -> Tensor:
    return layer_norm(state, state.shape[-1:])


def _places(rows: RowStates) -> Tensor:
    """Where a row lies: its features, then what is predicted for it so far."""
    return torch.cat([rows.metric, 4 * (rows.logits.log_softmax(-1) / 2).exp()], -1)


def _attention(queries: Tensor, memory: Memory, *, hide_self: bool) -> Tensor:
    """Returns [batch, rows, heads, values]. Queries lie along the last axis: on a CPU that is faster."""
    batch, heads, length, _ = memory.keys.shape
    keys, values = memory.keys.flatten(1, 2), memory.values.mT.contiguous()[:, None]
    block = max(1, BLOCK_WEIGHTS // (batch * heads * length))
    outputs = []
    for start in range(0, queries.shape[1], block):
        scores = torch.unflatten(keys @ queries[:, start : start + block].mT, 1, (heads, length))
        if hide_self:
            # A weight of zero passes no gradient, so autograd need not see this edit.
            scores.detach().diagonal(-start - 1, 2, 3).fill_(-math.inf)
        outputs.append(values @ scores.softmax(2))
    return torch.cat(outputs, -1).permute(0, 3, 1, 2)
