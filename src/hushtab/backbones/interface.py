"""What every in-context model offers: predictions from a context, and a tap on its attention."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from torch import Tensor, nn

    from hushtab.tables.layout import Layout


class Tap:
    """Reads or edits the attention from query rows to context rows. Override either method.

    Position i of the context axis is context row i. The batch axis holds ensemble members or
    feature groups. A layer may be reported several times for the same query rows (once per
    ensemble member, say). Edits do not reach the attention among context rows, unless `edits_context`
    is set: those rows then attend to the edited keys too, though `weights` is still not shown them.
    """

    edits_context: bool = False

    def keys(self, layer: int, keys: Tensor) -> Tensor:
        """Returns the keys to use, [batch, heads, context, size]. Must not edit them in place."""
        return keys

    def weights(self, layer: int, rows: slice, weights: Tensor) -> Tensor:
        """Returns the weights to use, [batch, heads, queries, context], for the queries `rows`.

        They come in blocks of bounded size, after `keys`, and sum to one over the context.
        """
        return weights


class Predictor(Protocol):
    """A backbone holding one context. It contains those rows, so it must never be released."""

    def probabilities(self, x: NDArray[np.float64], tap: Tap | None = None) -> NDArray[np.float64]:
        """Returns [queries, layout.classes]. Raises if a tap is given and sees no attention."""
        ...


class Backbone(Protocol):
    """A pretrained model that learns from the encoded rows in its context."""

    @property
    def name(self) -> str: ...

    def condition(self, x: NDArray[np.float64], y: NDArray[np.int64], layout: Layout) -> Predictor:
        """Takes `x` [rows, columns] and `y` [rows] as the context. Classes may be absent."""
        ...


@runtime_checkable
class Trainable(Backbone, Protocol):
    """A backbone that can be fine-tuned: `copy.deepcopy` it, then train `network` on `logits`."""

    @property
    def network(self) -> nn.Module: ...

    def logits(
        self,
        x: NDArray[np.float64],
        y: NDArray[np.int64],
        queries: NDArray[np.float64],
        layout: Layout,
    ) -> Tensor:
        """Returns differentiable logits, [queries, layout.classes], from the context `x`, `y`."""
        ...
