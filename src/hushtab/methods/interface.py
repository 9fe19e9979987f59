"""What every release method offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from hushtab.arrays import Floats, Tensors
from hushtab.models.additive import AdditiveModel
from hushtab.outcomes.interface import Outcome
from hushtab.preprocess.binning import Binning
from hushtab.privacy.curator import Curator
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

    @property
    def histograms(self) -> tuple[Floats, ...]:
        """Each column's `Marginal.seen` over `binning`, or none if the release does not keep them."""

    @property
    def holds_public_rows(self) -> bool:
        """Whether rows of a second table, which the owner gave as public, are in it as they were."""

    def probabilities(self, x: Floats) -> Floats:
        """Encoded rows [rows, columns] to probabilities [rows, classes]."""

    def rowwise_probabilities(self, x: Floats) -> Floats:
        """The same for private rows: no row makes it raise, or changes a bit of another's."""

    def state(self) -> tuple[Settings, Tensors]:
        """All that `restore` needs."""


@dataclass(frozen=True)
class Method(ABC):
    """A way to fit a model. A subclass's fields are its options, and its class variables what it supports.

    The module `hushtab.methods.<name>.method` offers it as `METHOD`.
    """

    outcomes: ClassVar[tuple[str, ...]] = ("class",)  # see `Schema.kind`
    takes_weights: ClassVar[bool] = False
    keeps_directions: ClassVar[bool] = False
    uses_torch: ClassVar[bool] = True
    # One more row can move others to another worker of a cluster, where PyTorch's last bits may differ.
    fits_on_cluster: ClassVar[bool] = False
    scores_on_cluster: ClassVar[bool] = False  # a holdout

    def check_size(self, columns: int, classes: int) -> None:  # noqa: B027
        """Refuses what even an incomplete schema shows to be too large."""

    def check(self, layout: Layout | None) -> None:  # noqa: B027
        """Raises InputError for whatever `fit` would refuse. The layout is None until it is discovered."""

    @abstractmethod
    def fit(self, curator: Curator, layout: Layout) -> Model:
        """Spends at most `curator.remaining`."""

    @abstractmethod
    def restore(self, layout: Layout, settings: Settings, tensors: Tensors, weights: str | None) -> Model:
        """Rebuilds a model from an untrusted file: checks every shape, and raises InputError.

        `weights` names a third party's checkpoint, if the release is pinned to one.
        """
