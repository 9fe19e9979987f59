"""What every release method offers."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from hushtab.privacy.queries import Asker
from hushtab.tables.layout import Layout

Options = Mapping[str, Any]
Settings = dict[str, Any]  # JSON
Tensors = dict[str, NDArray[Any]]


class Model(Protocol):
    """A fitted model. All of it is public or computed from noisy answers."""

    @property
    def rows(self) -> float:
        """The noisy count of units."""

    def probabilities(self, x: NDArray[np.float64]) -> NDArray[np.float64]:
        """Encoded rows [rows, columns] to probabilities [rows, classes]."""

    def state(self) -> tuple[Settings, Tensors]:
        """All that `restore` needs."""


class Method(Protocol):
    """The module `hushtab.methods.<name>.method`."""

    def check(self, layout: Layout | None, options: Options) -> None:
        """Raises InputError, before anything is spent, for whatever `fit` would refuse.

        The layout is None while it is still to be discovered; then this is called again. To refuse too
        many columns or classes before that, the module may offer `check_counts(columns, classes, options)`.
        """

    def fit(self, curator: Asker, layout: Layout, options: Options) -> Model:
        """Spends at most `curator.remaining`."""

    def restore(self, layout: Layout, settings: Settings, tensors: Tensors, options: Options) -> Model:
        """Rebuilds a model from an untrusted file: checks every shape, and raises InputError."""
