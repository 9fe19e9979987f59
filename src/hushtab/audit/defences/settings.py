"""The defences and their parameters."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar

from hushtab.audit.protocol import check_at_least
from hushtab.errors import InputError


@dataclass(frozen=True, kw_only=True)
class UniformKAnonymity:
    """Within each class, moves each context key towards the mean of `k` similar keys.

    A key keeps the share `alpha` of itself, so only 0 makes a group's keys equal.
    """

    name: ClassVar[str] = "uniform-kanon"
    k: int = 5
    alpha: float = 0.0

    def __post_init__(self) -> None:
        check_at_least("k", self.k, 2)
        _check_share("alpha", self.alpha)


@dataclass(frozen=True, kw_only=True)
class TargetedKAnonymity(UniformKAnonymity):
    """The same, but only for queries whose AMIA score reaches a threshold.

    Give the `threshold`, or the `quantile` of the context rows' own scores at which to set it.
    The default is their least score.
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
    """Drops each attention weight with the chance `rate`, in the given `layers` (from 0) or in all."""

    name: ClassVar[str] = "attention-dropout"
    rate: float = 0.3
    layers: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        _check_share("rate", self.rate)
        if self.layers is not None and not self.layers:
            raise InputError("layers is empty. Name at least one, or leave it out for all of them.")
        for layer in self.layers or ():
            check_at_least("Each layer", layer, 0)


@dataclass(frozen=True, kw_only=True)
class NeighbourKAnonymity:
    """In each head, a query attends equally to the `k` rows that it weighed most, and to no other.

    The group is formed around the query and there is no threshold, so there is nothing to slip under.
    """

    name: ClassVar[str] = "neighbour-kanon"
    k: int = 200

    def __post_init__(self) -> None:
        check_at_least("k", self.k, 2)


Defence = UniformKAnonymity | AttentionDropout | NeighbourKAnonymity
DEFENCES: dict[str, type[Defence]] = {
    kind.name: kind for kind in (TargetedKAnonymity, UniformKAnonymity, AttentionDropout, NeighbourKAnonymity)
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
    return {name: value for name, value in asdict(defence).items() if value is not None}


def _check_share(name: str, value: float) -> None:
    if not (math.isfinite(value) and 0 <= value < 1):
        raise InputError(f"{name} must be at least 0 and less than 1, not {value}.")
