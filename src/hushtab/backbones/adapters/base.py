"""What the adapters share: absent classes, many classes, repeatable randomness and the tap."""

import hashlib
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch

from hushtab.arrays import Floats, Integers
from hushtab.backbones.adapters.checkpoints import HubFile, find_checkpoint
from hushtab.backbones.adapters.intercept import Site, tapping
from hushtab.backbones.checks import check_context, check_rows
from hushtab.backbones.interface import Tap
from hushtab.errors import InputError
from hushtab.tables.layout import Layout

QUERIES_A_CALL = 4096


class Adapter(ABC):
    """Reads its checkpoint once, and then fits a fresh estimator of the makers' to each context."""

    name: ClassVar[str]
    default: ClassVar[HubFile]

    def __init__(self, weights: str | Path | None) -> None:
        path = find_checkpoint(self.name, self.default, weights)
        with path.open("rb") as file:
            self.sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        try:
            with repeatable():
                self.most_classes = self.read(path)
        except Exception as error:  # each package fails in its own way
            raise InputError(
                f"{path} is not a checkpoint that {self.name} can load ({type(error).__name__}). "
                f"Give a classifier's, such as {self.default.file}."
            ) from error

    @abstractmethod
    def read(self, path: Path) -> int:
        """Loads the network, and returns how many classes it tells apart at once."""

    @abstractmethod
    def fit(self, x: Floats, codes: Integers, layout: Layout) -> Any:
        """The makers' estimator, with every row in its context, in order. Each code from 0 up occurs."""

    @abstractmethod
    def sites(self) -> list[Site]: ...

    def predict(self, estimator: Any, x: Floats) -> Floats:
        """Must leave no trace of `x` in the estimator: a released model may be scored on private rows."""
        return np.asarray(estimator.predict_proba(x))

    def condition(self, x: Floats, y: Integers, layout: Layout) -> "AdapterPredictor":
        x, y = check_context(x, y, layout)
        seen, codes = np.unique(y, return_inverse=True)
        try:
            with repeatable():
                digits = [
                    Digit(self.fit(x, of_class[codes], layout), of_class)
                    for of_class in _digits(len(seen), self.most_classes)
                ]
        except ValueError as error:
            raise InputError(f"{self.name} cannot use this context. It said: {error}") from error
        return AdapterPredictor(self, layout, len(x), seen, digits)


class Digit(NamedTuple):
    estimator: Any
    of_class: Integers  # this digit of each class that the context holds


def _digits(classes: int, most: int) -> list[Integers]:
    """Too many classes are written as digits, and each digit is predicted from the whole context.

    The makers' own remedies differ, and TabICL's hides rows from some passes, which a tap cannot follow.
    """
    places = next(places for places in range(classes) if most**places >= classes)
    base = next(base for base in range(1, most + 1) if base**places >= classes)
    return [np.arange(classes) // base**place % base for place in range(places)]


class AdapterPredictor(NamedTuple):
    adapter: Adapter
    layout: Layout
    context_rows: int
    seen: Integers
    digits: list[Digit]

    def probabilities(self, x: Floats, tap: Tap | None = None) -> Floats:
        x = check_rows(x, self.layout)
        if tap is not None and not self.digits:
            raise InputError("A context of one class needs no attention, so there is none to read or edit.")
        chances = np.zeros((len(x), self.layout.classes))
        chances[:, self.seen] = 1
        for start in range(0, len(x), QUERIES_A_CALL):
            rows = slice(start, min(start + QUERIES_A_CALL, len(x)))
            for estimator, of_class in self.digits:
                sites = self.adapter.sites()
                with repeatable(), tapping(sites, tap, self.context_rows, rows) if tap else nullcontext():
                    predicted = self.adapter.predict(estimator, x[rows])
                chances[rows, self.seen] *= predicted[:, of_class] + 1e-30
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))


@contextmanager
def repeatable() -> Iterator[None]:
    """TabDPT draws from PyTorch's shared generator, through which one context would affect the next."""
    with torch.random.fork_rng(range(torch.cuda.device_count())), warnings.catch_warnings(action="ignore"):
        torch.manual_seed(0)
        yield
