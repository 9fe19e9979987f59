"""`icl` behind the backbone interface."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hushtab.backbones.checks import check_context, check_rows
from hushtab.backbones.icl.context import Context
from hushtab.backbones.icl.network import Network, Reading
from hushtab.backbones.icl.weights import SHIPPED, read_network
from hushtab.backbones.interface import Tap
from hushtab.errors import InputError
from hushtab.tables.layout import Layout

MOST_CONTEXT_ROWS = 50_000  # time grows with the square of this
BLOCK_FLOATS = 2**20  # the size of the largest tensor made for one block of queries


class InContext:
    name = "icl"

    def __init__(self, network: Network) -> None:
        self.network = network

    def condition(self, x: NDArray[np.float64], y: NDArray[np.int64], layout: Layout) -> "Conditioned":
        with torch.no_grad():
            return Conditioned(self.network, self._read(x, y, layout), layout)

    def logits(
        self, x: NDArray[np.float64], y: NDArray[np.int64], queries: NDArray[np.float64], layout: Layout
    ) -> Tensor:
        rows = torch.tensor(check_rows(queries, layout))
        return self.network.answer(self._read(x, y, layout), rows[None])[-1][0]

    def probabilities_together(
        self, x: NDArray[np.float64], y: NDArray[np.int64], queries: NDArray[np.float64], layout: Layout
    ) -> NDArray[np.float64]:
        """Many contexts at once: `x` [contexts, rows, columns], and `y` with -1 on padding.

        `queries` is [queries, columns], or [contexts, queries, columns] if each has its own.
        Returns [contexts, queries, classes]. No shape and no branch depends on a value, and every
        reduction stays within a context, so no context changes another's result, even in the last bit.
        """
        with torch.no_grad():
            context = Context(torch.tensor(x), torch.tensor(y), layout, compact=False)
            return _probabilities(self.network, self.network.read(context), queries, None)

    def _read(self, x: NDArray[np.float64], y: NDArray[np.int64], layout: Layout) -> Reading:
        x, y = check_context(x, y, layout)
        if len(y) > MOST_CONTEXT_ROWS:
            raise InputError(f"icl takes at most {MOST_CONTEXT_ROWS:,} context rows. Give it a sample.")
        return self.network.read(Context(torch.tensor(x)[None], torch.tensor(y)[None], layout, compact=True))


class Conditioned:
    def __init__(self, network: Network, reading: Reading, layout: Layout) -> None:
        self._network, self._reading, self._layout = network, reading, layout

    def probabilities(self, x: NDArray[np.float64], tap: Tap | None = None) -> NDArray[np.float64]:
        with torch.inference_mode() if tap is None else torch.no_grad():  # a tap may keep its tensors
            reading = self._reading
            if tap is not None and tap.edits_context:
                reading = self._network.read(reading.context, tap)
            return _probabilities(self._network, reading, check_rows(x, self._layout), tap)[0, :]


def _probabilities(
    network: Network, reading: Reading, x: NDArray[np.float64], tap: Tap | None
) -> NDArray[np.float64]:
    batch, _, classes = reading.context.labels.shape
    result = np.empty((batch, x.shape[-2], classes))
    for rows in _blocks(network, reading, x.shape[-2]):
        queries = torch.tensor(x[..., rows, :]).expand(batch, -1, -1)
        result[:, rows] = network.answer(reading, queries, tap, rows.start)[-1].double().softmax(-1).numpy()
    return result


def _blocks(network: Network, reading: Reading, rows: int) -> Iterator[slice]:
    batch, _, classes = reading.context.labels.shape
    per_row = max(reading.context.features.context.shape[-1], 2 * network.shape.width * classes)
    size = max(1, BLOCK_FLOATS // (batch * per_row))
    return (slice(start, start + size) for start in range(0, rows, size))


def load(weights: str | Path | None) -> InContext:
    path = SHIPPED if weights is None else Path(weights)
    return InContext(read_network(path / SHIPPED.name if path.is_dir() else path))
