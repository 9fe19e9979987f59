"""What the audit needs of a model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from hushtab.arrays import Bools, Floats, Integers
from hushtab.backbones.interface import Backbone
from hushtab.tables.layout import Layout


@dataclass(frozen=True)
class Answers:
    """All that an attacker sees of a model's reply to some queries."""

    probabilities: Floats  # [queries, classes]
    peaks: Floats | None = None  # [queries, heads of all layers]: the largest weight on one context row
    layers: Integers | None = None  # [heads of all layers]: the layer of each
    flagged: Bools | None = None  # [queries]: those that a targeted defence answered


Fitted = Callable[[Floats], Answers]
Learner = Callable[[Floats, Integers, Layout, int], Fitted]  # x, y, layout, seed


@dataclass(frozen=True)
class Target:
    """A way of making models. `fit` is sent to other processes, and its pickle names its checkpoints."""

    name: str
    fit: Learner
    settings: Mapping[str, object] = field(default_factory=dict)  # JSON, for the report
    has_attention: bool = False
    is_defended: bool = False
    is_private: bool = False
    uses_torch: bool = False
    is_routed: bool = False  # whether a query's nearest row decides which model answers
    served: "Target | None" = None  # the same models showing no attention, if these show some
    backbone: Backbone | None = None
    for_persons: Callable[[Integers], Learner] | None = None  # `fit`, if it must know whose each row is
    prefitted: tuple[str, ...] = ()  # the kinds of its parts that `fit` does not refit

    def seen_by(self, attacker: str) -> "Target":
        return self.served if self.served and attacker == "probabilities" else self
