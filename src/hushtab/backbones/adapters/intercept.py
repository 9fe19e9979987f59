"""Puts a tap into someone else's network, by intercepting its calls of PyTorch's attention function."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from torch.overrides import TorchFunctionMode

from hushtab.backbones.attention import edited_keys, tapped_attention
from hushtab.backbones.interface import Tap


class Site(NamedTuple):
    """A module in which rows attend to the context.

    Its keys are any thinking rows and then the context rows. Its queries are those same rows, unless
    `queries_only`, and then the rows being predicted: in one call, or in consecutive calls.
    """

    module: nn.Module
    queries_only: bool = False


@contextmanager
def tapping(sites: Sequence[Site], tap: Tap, context_rows: int, rows: slice) -> Iterator[None]:
    """Shows `tap` each site as a layer, while this thread predicts the queries `rows`."""
    interceptor = _Interceptor(tap, context_rows, rows)
    with ExitStack() as stack:
        for layer, site in enumerate(sites):
            stack.enter_context(
                site.module.register_forward_pre_hook(partial(interceptor.enter, layer, site))
            )
            stack.enter_context(site.module.register_forward_hook(interceptor.leave))
        with interceptor:
            yield
    if len(interceptor.finished) < len(sites):
        raise _unseen()


class _Interceptor(TorchFunctionMode):
    def __init__(self, tap: Tap, context_rows: int, rows: slice) -> None:
        super().__init__()
        self._tap, self._context_rows, self._rows = tap, context_rows, rows
        self._layer: int | None = None
        self._position: int | None = None  # of the next row to attend; the first row to predict is 0
        self.finished: set[int] = set()

    def enter(self, layer: int, site: Site, *_: Any) -> None:
        self._layer, self._position = layer, 0 if site.queries_only else None

    def leave(self, *_: Any) -> None:
        if self._layer is None or self._position != self._rows.stop - self._rows.start:
            raise _unseen()
        self.finished.add(self._layer)
        self._layer = None

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is scaled_dot_product_attention and self._layer is not None:
            return self._attend(self._layer, *args, **(kwargs or {}))
        return func(*args, **(kwargs or {}))

    def _attend(
        self,
        layer: int,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attn_mask: Tensor | None = None,
        dropout_p: float = 0.0,
        is_causal: bool = False,
        *,
        scale: float | Tensor | None = None,
        enable_gqa: bool = False,
    ) -> Tensor:
        thinking_rows = key.shape[-2] - self._context_rows
        if attn_mask is not None or dropout_p or is_causal or thinking_rows < 0:
            raise _unseen()
        if enable_gqa:
            key, value = (t.repeat_interleave(query.shape[-3] // t.shape[-3], -3) for t in (key, value))
        scale = query.shape[-1] ** -0.5 if scale is None else float(scale)
        start = -key.shape[-2] if self._position is None else self._position
        self._position = start + query.shape[-2]
        own = max(-start, 0)  # how many of these queries are the context's own rows
        parts = []
        if own:
            keys = edited_keys(key, self._tap, layer, thinking_rows) if self._tap.edits_context else key
            parts.append(scaled_dot_product_attention(query[..., :own, :], keys, value, scale=scale))
        if self._position > 0:
            parts.append(
                tapped_attention(
                    query[..., own:, :],
                    key,
                    value,
                    self._tap,
                    layer=layer,
                    scale=scale,
                    first_row=self._rows.start + start + own,
                    thinking_rows=thinking_rows,
                )
            )
        return torch.cat(parts, -2)


def _unseen() -> RuntimeError:
    return RuntimeError(
        "The attention from some queries to the context was not captured, so it can be neither read nor "
        "edited. The backbone may be using a fused kernel, or an architecture that hushtab does not know."
    )
