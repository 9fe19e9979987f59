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
        """Read or replace a layer's keys, without editing them in place.

        Parameters
        ----------
        layer : int
        keys : Tensor of shape (batch, heads, context, size)

        Returns
        -------
        Tensor
            The keys to use.
        """
        return keys

    def weights(self, layer: int, rows: slice, weights: Tensor) -> Tensor:
        """Read or replace a layer's attention weights, which come in blocks of queries, after `keys`.

        Parameters
        ----------
        layer : int
        rows : slice
            The queries in this block.
        weights : Tensor of shape (batch, heads, queries, context)
            They sum to one over the context.

        Returns
        -------
        Tensor
            The weights to use.
        """
        return weights


class Predictor(Protocol):
    """A backbone holding one context. It contains those rows, so it must never be released."""

    def probabilities(self, x: NDArray[np.float64], tap: Tap | None = None) -> NDArray[np.float64]:
        """Predict encoded rows.

        Parameters
        ----------
        x : ndarray of shape (queries, columns)
        tap : Tap, optional
            It is an error if it sees no attention.

        Returns
        -------
        ndarray of shape (queries, classes)
        """
        ...


class Backbone(Protocol):
    """A pretrained model that learns from the encoded rows in its context."""

    @property
    def name(self) -> str: ...

    def condition(self, x: NDArray[np.float64], y: NDArray[np.int64], layout: Layout) -> Predictor:
        """Take encoded rows as the context.

        Parameters
        ----------
        x : ndarray of shape (rows, columns)
        y : ndarray of shape (rows,)
            Class codes. Some classes may be absent.
        layout : Layout

        Returns
        -------
        Predictor
        """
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
        """Predict with gradients.

        Parameters
        ----------
        x, y, layout
            The context, as in `condition`.
        queries : ndarray of shape (queries, columns)

        Returns
        -------
        Tensor of shape (queries, classes)
        """
        ...
