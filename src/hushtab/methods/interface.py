"""What every release method offers."""

from collections.abc import Mapping
from typing import Any, Protocol

from hushtab.arrays import Floats, Tensors
from hushtab.models.additive import AdditiveModel
from hushtab.outcomes.interface import Outcome
from hushtab.preprocess.binning import Binning
from hushtab.privacy.queries import Asker
from hushtab.tables.layout import Layout

Options = Mapping[str, Any]
Settings = dict[str, Any]  # JSON


class Model(Protocol):
    """A fitted model. All of it is public or computed from noisy answers."""

    @property
    def rows(self) -> float:
        """The noisy count of units."""

    @property
    def outcome(self) -> Outcome:
        """With what the fit measured of it, such as the class shares."""

    @property
    def format_version(self) -> int:
        """The earliest release format that holds this model."""

    @property
    def binning(self) -> Binning | None:
        """Where each number's values lie, if the fit located them."""

    @property
    def additive(self) -> AdditiveModel | None:
        """The same model as a list of terms, if it has that form."""

    def probabilities(self, x: Floats) -> Floats:
        """Encoded rows [rows, columns] to probabilities [rows, classes]."""

    def rowwise_probabilities(self, x: Floats) -> Floats:
        """The same for private rows: no row makes it raise, or changes a bit of another's."""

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
