"""Predicting a class when its probability passes a threshold, rather than when it is the likeliest."""

from collections.abc import Iterator
from numbers import Real

import numpy as np
import pyarrow as pa

from hushtab.arrays import Floats, Integers
from hushtab.errors import InputError
from hushtab.outcomes.interface import Wanted
from hushtab.release.manifest import Release
from hushtab.tables.parse.keys import LevelMatcher
from hushtab.tables.parse.notation import Notation
from hushtab.tables.parse.spelling import text_of
from hushtab.tables.schema import Label, Schema

_FEWEST_EXPECTED = 2  # rows of a class: with fewer, it is no surprise that none is predicted
_HARDLY_ANY = 0.1  # of those expected
_MOST_NAMED = 3


def positive_class(schema: Schema, label: Label | None) -> int:
    """The place of the class that is flagged: by default the schema's last."""
    if (classes := schema.classes) is None:
        raise InputError(
            "This model predicts no class, so it has none to flag. Leave out the positive class."
        )
    if label is None:
        return len(classes) - 1
    if (code := LevelMatcher(classes).code(text_of(label) or "", Notation())) is None:
        raise InputError(f"{label!r:.60} is not a class. Choose from: {', '.join(map(str, classes)):.300}.")
    return code


def checked_threshold(threshold: object) -> float:
    if not (isinstance(threshold, Real) and 0 < float(threshold) < 1):
        raise InputError(f"A threshold is a probability between 0 and 1, such as 0.1, not {threshold!r:.60}.")
    return float(threshold)


class DecisionRule:
    """Chooses classes, and counts them beside the numbers that the probabilities imply."""

    def __init__(self, schema: Schema, threshold: float | None = None, positive: Label | None = None) -> None:
        if schema.classes is None:
            raise InputError("Only a model of classes takes a threshold or a positive class. Leave them out.")
        if threshold is None and positive is not None:
            raise InputError("The positive class goes with a threshold. Give one, or leave it out.")
        self.labels, self._positive = [*map(str, schema.classes)], positive_class(schema, positive)
        self._threshold = None if threshold is None else checked_threshold(threshold)
        self._chosen, self._expected = np.zeros(len(self.labels), np.int64), np.zeros(len(self.labels))

    def choose(self, probabilities: Floats) -> Integers:
        """Below the threshold, a row gets the likeliest of the other classes."""
        ranked = probabilities.copy()
        if self._threshold is not None:
            ranked[:, self._positive] = np.where(ranked[:, self._positive] >= self._threshold, 2, -1)
        return np.asarray(ranked.argmax(axis=1), np.int64)

    def output_columns(self, release: Release, x: Floats, exposure: Floats) -> dict[str, pa.Array]:
        """As `predict` writes them. The rows that have any value are counted."""
        probabilities, has_values = release.model.probabilities(x), ~np.isnan(x).all(axis=1)
        chosen = self.choose(probabilities)
        self._chosen += np.bincount(chosen[has_values], minlength=len(self.labels))
        self._expected += probabilities[has_values].sum(axis=0)
        columns = release.model.outcome.output_columns(probabilities, release.schema, Wanted())
        return columns | {"prediction": pa.array(self.labels).take(chosen)}

    def notices(self) -> Iterator[str]:
        """About the classes that hardly any of the counted rows was given."""
        is_neglected = (self._expected >= _FEWEST_EXPECTED) & (self._chosen < _HARDLY_ANY * self._expected)
        if self._threshold is not None:  # few may be what was wanted
            is_neglected &= (np.arange(len(self.labels)) == self._positive) & (self._chosen == 0)
        for code in sorted(np.flatnonzero(is_neglected), key=lambda k: -self._expected[k])[:_MOST_NAMED]:
            label, rows, chosen = self.labels[code], self._chosen.sum(), self._chosen[code]
            flags = f"--threshold {self._expected[code] / rows:.2g}"
            flags += f" --positive {label!r}" if code != len(self.labels) - 1 else ""
            cause = (
                "It holds the likeliest class" if self._threshold is None else "None reaches the threshold"
            )
            how_many = f"only {chosen:,}" if chosen else "nobody"
            yield (
                f"The prediction column flags {how_many} as {label!r}, though "
                f"the probabilities imply about {self._expected[code]:,.0f} of these {rows:,} rows. {cause}. "
                f"Use the column proba_{label}, or flag those above the average with {flags}."
            )
