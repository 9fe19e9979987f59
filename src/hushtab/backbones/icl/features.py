"""From encoded rows to centred features, using nothing but the layout and each context itself."""

import math

import torch
from torch import Tensor

from hushtab.tables.layout import Layout, Levels, Range

VALUE, RANK, BINARY, LEVEL, MISSING, FIRST_WAVE = range(6)
WAVES = 4  # cosines of the rank, which let a linear fit bend
KINDS = FIRST_WAVE + WAVES
FEATURE_FACTS = 4
MOST_WAVE_FEATURES, MOST_LEVEL_FEATURES, MOST_LEVELS = 512, 2048, 64


class FeatureMap:
    """Fitted to a batch of contexts, `x` [batch, rows, columns], each on its own.

    `present` [batch, rows] is false on padding. Shapes follow from the layout alone, unless
    `compact` drops the features that are constant in every context.
    """

    def __init__(self, x: Tensor, present: Tensor, layout: Layout, *, compact: bool) -> None:
        self.columns = len(layout.columns)
        x = x.masked_fill(~present[..., None], math.nan)
        self._fit_numbers(x, layout)
        level_kinds = self._fit_levels(x, layout)
        numbers = self._numbers
        groups = [
            (numbers, [VALUE] * len(numbers)),
            (numbers, [RANK] * len(numbers)),
            (self._level_columns, level_kinds),
            (list(range(self.columns)), [MISSING] * self.columns),
            *((numbers, [FIRST_WAVE + wave] * len(numbers)) for wave in range(self._waves)),
        ]
        self.column = torch.tensor([j for members, _ in groups for j in members], device=x.device)
        self.kind = torch.tensor([k for _, kinds in groups for k in kinds], device=x.device)

        self._kept: Tensor | None = None
        raw = self._raw(x).masked_fill(~present[..., None], math.nan)
        mean = raw.nanmean(1, keepdim=True).nan_to_num()
        variance = (raw - mean).square().nanmean(1, keepdim=True).nan_to_num()
        live = variance > 1e-9
        if compact:
            self._kept = kept = live.any(0)[0] | (self.kind == self.kind[0]).cumsum(0).eq(1)
            raw, mean, variance, live = (t[..., kept] for t in (raw, mean, variance, live))
            self.column, self.kind = self.column[kept], self.kind[kept]
        # The floor keeps a rare level from becoming a huge feature.
        self._mean, self._scale = mean, live / (variance + 0.05).sqrt()
        self.context = ((raw - mean) * self._scale).nan_to_num()  # [batch, rows, features]
        self.live = live[:, 0]  # [batch, features]
        self.metric = int((self.kind < FIRST_WAVE).sum())  # distances use the first so many
        self.facts = self._describe(variance[:, 0], present)  # [batch, features, FEATURE_FACTS]

    def __call__(self, x: Tensor) -> Tensor:
        """Maps [batch, rows, columns] to [batch, rows, features]; a missing cell gets the mean."""
        raw = self._raw(x) if self._kept is None else self._raw(x)[..., self._kept]
        return raw.sub_(self._mean).mul_(self._scale).nan_to_num_()

    def _fit_numbers(self, x: Tensor, layout: Layout) -> None:
        ranges = {j: spec for j, spec in enumerate(layout.columns) if isinstance(spec, Range)}
        self._numbers = list(ranges)
        self._waves = min(WAVES, MOST_WAVE_FEATURES // max(len(ranges), 1))
        # Dividing by the bounds first keeps squares finite.
        self._unit = x.new_tensor([max(abs(r.low), abs(r.high)) or 1.0 for r in ranges.values()])
        values = x[..., self._numbers] / self._unit
        self._centre = values.nanmean(1, keepdim=True).nan_to_num()
        spread = (values - self._centre).square().nanmean(1, keepdim=True).nan_to_num().sqrt()
        self._spread = spread.clamp(min=1e-14)
        self._sorted = values.nan_to_num(math.inf).mT.contiguous().sort().values
        self._seen = (~values.isnan()).sum(1, keepdim=True).clamp(min=1)

    def _fit_levels(self, x: Tensor, layout: Layout) -> list[int]:
        """Gives a feature to each level, or to a context's commonest if there are too many."""
        counts = {j: s.count for j, s in enumerate(layout.columns) if isinstance(s, Levels)}
        most = min(MOST_LEVELS, max(4, MOST_LEVEL_FEATURES // max(len(counts), 1)))
        self._level_columns: list[int] = []
        codes, kinds = [x.new_zeros(len(x), 0)], []
        for j, count in counts.items():
            if count <= most:
                chosen = torch.arange(int(count == 2), count, device=x.device).expand(len(x), -1)
            else:
                cells = x[..., j].nan_to_num(count).long()
                tally = cells.new_zeros(len(x), count + 1)
                tally.scatter_add_(1, cells, torch.ones_like(cells))
                chosen = tally[:, :count].argsort(descending=True, stable=True)[:, :most]
            codes.append(chosen.to(x.dtype))
            self._level_columns += [j] * chosen.shape[1]
            kinds += [BINARY if count == 2 else LEVEL] * chosen.shape[1]
        self._codes = torch.cat(codes, 1)[:, None]
        return kinds

    def _raw(self, x: Tensor) -> Tensor:
        values = x[..., self._numbers] / self._unit
        score = ((values - self._centre) / self._spread).float().clamp(-30, 30)
        by_column = values.mT.contiguous()
        below = torch.searchsorted(self._sorted, by_column)
        up_to = torch.searchsorted(self._sorted, by_column, right=True)
        rank = (below + up_to).mT / (2 * self._seen)
        # Gaps are marked last, and ranks held within 1: given one odd argument, a vectorised cosine may
        # change its method for the numbers beside it, which can belong to another context.
        rank, gaps = rank.clamp(max=1), torch.zeros_like(rank).masked_fill(values.isnan(), math.nan)
        parts = [
            score * (1 + score.square() / 16).rsqrt().sqrt(),  # tails grow as a square root
            rank * 12**0.5 + gaps,
            x[..., self._level_columns] == self._codes,
            x.isnan(),
            *(torch.cos(rank * (math.pi * (wave + 2))) + gaps for wave in range(self._waves)),
        ]
        return torch.cat([part.float() for part in parts], -1)

    def _describe(self, variance: Tensor, present: Tensor) -> Tensor:
        rows = present.sum(1, keepdim=True).clamp(min=1)
        siblings = variance.new_zeros(len(variance), self.columns)
        siblings.index_add_(1, self.column, self.live.float())
        facts = [
            (variance + 1e-3).log() / 3,
            self.context.abs().sum(1) / rows,
            (self.context.pow(3).sum(1) / rows).abs().log1p(),
            siblings[:, self.column].log1p() / 2,
        ]
        return torch.stack(facts, -1)
