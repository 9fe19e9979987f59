"""The defences and their parameters."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar, Final, Literal

from hushtab.audit.protocol import check_at_least
from hushtab.errors import InputError

AUTO: Final = "auto"


@dataclass(frozen=True, kw_only=True)
class LeaveNearestOut:
    """Answers each query with a model that never saw the row nearest to it. It suits any classifier.

    The rows are dealt into folds, and one model is fitted without each, as in Split-AI (Tang and
    others, arXiv:2110.08324).

    Parameters
    ----------
    folds : int, default 10
        How many models are fitted. With more, each has more of the rows.
    noise : float, default 2
        The deviation of the noise on each log probability, as a multiple of its deviation from model
        to model. It hides which model answered, and never changes the likeliest class.

    Examples
    --------
    >>> LeaveNearestOut(folds=5)
    LeaveNearestOut(folds=5, noise=2.0)
    """

    name: ClassVar[str] = "leave-nearest-out"
    folds: int = 10
    noise: float = 2.0

    def __post_init__(self) -> None:
        check_at_least("folds", self.folds, 2)
        if not 0 <= self.noise < math.inf:
            raise InputError(f"noise must be a number of at least 0, not {self.noise}.")


@dataclass(frozen=True, kw_only=True)
class UniformKAnonymity:
    """Within each class, moves each context key towards the mean of `k` similar keys.

    Parameters
    ----------
    k : int, default 5
        The size of a group. A class of fewer rows stays unprotected.
    alpha : float, default 0
        The share of itself that a key keeps. Only 0 makes a group's keys equal.
    edit_context : bool, default False
        Whether context rows attend to the grouped keys too, as they do in Carvalho and Cordy's code
        for TabICL and TabDPT. Otherwise only queries do.

    Examples
    --------
    >>> UniformKAnonymity(k=3)
    UniformKAnonymity(k=3, alpha=0.0, edit_context=False)
    """

    name: ClassVar[str] = "uniform-kanon"
    k: int = 5
    alpha: float = 0.0
    edit_context: bool = False

    def __post_init__(self) -> None:
        check_at_least("k", self.k, 2)
        _check_share("alpha", self.alpha)


@dataclass(frozen=True, kw_only=True)
class TargetedKAnonymity(UniformKAnonymity):
    """`UniformKAnonymity`, but only for queries whose AMIA score reaches a threshold.

    Parameters
    ----------
    k, alpha, edit_context
        As in `UniformKAnonymity`.
    threshold : float, optional
        By default, the least score of any context row.
    quantile : float, optional
        Sets the threshold at this quantile of the context rows' scores instead.

    Examples
    --------
    >>> TargetedKAnonymity(k=10, quantile=0.05).name
    'targeted-kanon'
    """

    name: ClassVar[str] = "targeted-kanon"
    threshold: float | None = None
    quantile: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.threshold is not None and self.quantile is not None:
            raise InputError("Give a threshold or a quantile, not both.")
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise InputError(f"threshold is an AMIA score, from 0 to 1, not {self.threshold}.")
        if self.quantile is not None:
            _check_share("quantile", self.quantile)


@dataclass(frozen=True, kw_only=True)
class AttentionDropout:
    """Drops attention weights at random, afresh for each query.

    Parameters
    ----------
    rate : float, default 0.3
        The chance of dropping a weight.
    layers : tuple of int or "auto", optional
        The layers to drop weights in, counted from 0. By default, all. "auto" takes those in which
        AMIA does best, measured on the context.
    top : int, optional
        How many layers "auto" takes. By default a quarter, rounded up.

    Examples
    --------
    >>> AttentionDropout(layers="auto", top=2)
    AttentionDropout(rate=0.3, layers='auto', top=2)
    """

    name: ClassVar[str] = "attention-dropout"
    rate: float = 0.3
    layers: tuple[int, ...] | Literal["auto"] | None = None
    top: int | None = None

    def __post_init__(self) -> None:
        _check_share("rate", self.rate)
        if self.layers is not None and not self.layers:
            raise InputError("layers is empty. Name at least one, or leave it out for all of them.")
        if self.top is not None:
            check_at_least("top", self.top, 1)
            if self.layers != AUTO:
                raise InputError(
                    "top counts the layers that are chosen automatically, so set layers to auto."
                )
        for layer in () if self.layers == AUTO else self.layers or ():
            check_at_least("Each layer", layer, 0)


@dataclass(frozen=True, kw_only=True)
class NeighbourKAnonymity:
    """In each head, a query attends equally to the `k` rows that it weighed most, and to no other.

    The group is formed around the query and there is no threshold, so there is nothing to slip under.

    Parameters
    ----------
    k : int, default 200
        Lower it if the context is small or has many classes.

    Examples
    --------
    >>> NeighbourKAnonymity(k=50)
    NeighbourKAnonymity(k=50)
    """

    name: ClassVar[str] = "neighbour-kanon"
    k: int = 200

    def __post_init__(self) -> None:
        check_at_least("k", self.k, 2)


AttentionDefence = UniformKAnonymity | AttentionDropout | NeighbourKAnonymity
Defence = LeaveNearestOut | AttentionDefence
DEFENCES: dict[str, type[Defence]] = {
    kind.name: kind
    for kind in (
        LeaveNearestOut,
        NeighbourKAnonymity,
        TargetedKAnonymity,
        UniformKAnonymity,
        AttentionDropout,
    )
}


def make_defence(name: str, parameters: Mapping[str, Any]) -> Defence:
    if name not in DEFENCES:
        raise InputError(f"There is no defence {name!r}. Choose from: {', '.join(DEFENCES)}.")
    known = [field.name for field in fields(DEFENCES[name])]
    for parameter in parameters:
        if parameter not in known:
            raise InputError(f"{name} has no parameter {parameter!r}. It takes: {', '.join(known)}.")
    return DEFENCES[name](**parameters)


def check_defence(defence: object) -> None:
    if not isinstance(defence, Defence):
        kinds = ", ".join(f"{kind.__name__}()" for kind in DEFENCES.values())
        raise InputError(f"A defence is one of {kinds}, not {defence!r}.")


def parameters_of(defence: Defence) -> dict[str, Any]:
    return {
        name: value for name, value in asdict(defence).items() if value is not None and value is not False
    }


def _check_share(name: str, value: float) -> None:
    if not (math.isfinite(value) and 0 <= value < 1):
        raise InputError(f"{name} must be at least 0 and less than 1, not {value}.")
