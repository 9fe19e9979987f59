"""The defence `leave-nearest-out`: no query is answered by a model that saw the row nearest to it.

The idea is that of Split-AI (Tang and others, arXiv:2110.08324), which matches rows exactly, so that the
least change to a query defeats it. Here the nearest row is matched, and two additions answer attacks:

- A person's rows share a fold, or if people are not named, near copies do. Otherwise a member's
  answer would draw on its near copy, and a non-member's would not.
- Answers carry noise about as large as the difference between two models. Otherwise an attacker sees
  where the model changes, and that is farther from a member than from a non-member.
"""

import hashlib
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtri, softmax

from hushtab.arrays import Floats, Integers
from hushtab.audit.attacks.nudges import swap_cells
from hushtab.audit.defences.neighbours import Embedding, near_copies, nearest
from hushtab.audit.defences.settings import LeaveNearestOut
from hushtab.audit.targets.interface import Answers, Fitted, Learner
from hushtab.errors import InputError
from hushtab.tables.layout import Layout

_PROBES = 200  # invented rows, on which the models' disagreement is measured
_BANDS = 6  # of probability, each with its own noise: models differ more about the unlikely classes
_FLOOR = 1e-6  # added to a probability before its logarithm is taken
_MOST_DEVIATION = 1.0  # of a log probability. Models that answer 0 or 1 would ask for far more.


class SplitAI:
    """One model for each fold, fitted by `fit_rows` to the row numbers outside it."""

    def __init__(
        self,
        fit_rows: Callable[[Integers], Fitted],
        x: Floats,
        y: Integers,
        layout: Layout,
        defence: LeaveNearestOut,
        seed: int,
        persons: Integers | None = None,
    ) -> None:
        random = np.random.default_rng(seed)
        self._embed, self._classes = Embedding(x, layout), layout.classes
        # Copies of a row are one point, so they are left out together.
        self._points, first_rows, point_of_row = np.unique(
            self._embed(x), axis=0, return_index=True, return_inverse=True
        )
        if len(self._points) < 2:
            raise InputError("leave-nearest-out needs rows that differ, and these are all alike.")
        groups = near_copies(self._points)[point_of_row] if persons is None else persons
        row_folds = _deal_folds(groups, y, defence.folds, random)
        # Where people share a point, one's fold answers for it, and that model lacks the others' copies too.
        folds, self._fold = np.unique(row_folds[first_rows], return_inverse=True)
        kept = [(row_folds != fold) & (folds[self._fold[point_of_row]] != fold) for fold in folds]
        if len(kept) < 2 or not all(map(np.any, kept)):
            raise InputError(
                "leave-nearest-out needs more people, or rows that differ more, to fill two folds."
            )
        self.models = [fit_rows(np.flatnonzero(rows)) for rows in kept]
        # The rows are the secret, so that every server that holds them gives a query the same noise.
        self._key = hashlib.sha256(self._points.tobytes() + y.tobytes()).digest()
        self._noise = None
        if defence.noise:
            probes = swap_cells(x[random.integers(len(x), size=_PROBES)], x, 0.5, random)
            levels, deviations = _disagreement([model(probes).probabilities for model in self.models])
            self._noise = levels, defence.noise * deviations

    def __call__(self, x: Floats) -> Answers:
        return self.answer(x, lambda fold, rows: self.models[fold](x[rows]))

    def answer(self, x: Floats, ask: Callable[[int, Integers], Answers]) -> Answers:
        """`ask(fold, rows)` puts those of the queries `x` to that fold's model."""
        if not len(x):
            return Answers(np.empty((0, self._classes)))
        places = self._embed(x)
        folds = self._fold[nearest(places, self._points)]
        parts = [ask(fold, np.flatnonzero(folds == fold)) for fold in np.unique(folds).tolist()]
        order = np.argsort(np.argsort(folds, kind="stable"))
        probabilities = np.vstack([part.probabilities for part in parts])[order]
        peaks = [part.peaks for part in parts if part.peaks is not None]
        return Answers(
            self._noised(probabilities, places), np.vstack(peaks)[order] if peaks else None, parts[0].layers
        )

    def _noised(self, probabilities: Floats, places: Floats) -> Floats:
        """The noise follows from the query, so asking again gains nothing. The likeliest class is kept."""
        if self._noise is None:
            return probabilities
        digests = (
            hashlib.shake_128(self._key + place.tobytes()).digest(4 * self._classes) for place in places
        )
        uniform = (np.frombuffer(b"".join(digests), "<u4").reshape(probabilities.shape) + 0.5) / 2**32
        logs = np.log(probabilities + _FLOOR)
        noisy: Floats = softmax(logs + np.interp(logs, *self._noise) * ndtri(uniform), axis=1)
        rows, before, after = np.arange(len(noisy)), probabilities.argmax(axis=1), noisy.argmax(axis=1)
        noisy[rows, before], noisy[rows, after] = noisy[rows, after], noisy[rows, before]
        return noisy


def fit_split_ai(
    fit: Learner,
    defence: LeaveNearestOut,
    persons: Integers | None,
    x: Floats,
    y: Integers,
    layout: Layout,
    seed: int,
) -> SplitAI:
    return SplitAI(lambda rows: fit(x[rows], y[rows], layout, seed), x, y, layout, defence, seed, persons)


def _deal_folds(groups: Integers, y: Integers, folds: int, random: np.random.Generator) -> Integers:
    """Each row's fold. A group is kept together, and stratified by the class of its first row."""
    _, leaders, group = np.unique(groups, return_index=True, return_inverse=True)
    order = np.lexsort((random.random(len(leaders)), y[leaders]))
    return np.asarray(np.argsort(order)[group] % folds)


def _disagreement(answers: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Rising log probabilities, and at each the deviation of a log probability from model to model."""
    logs = np.log(np.stack(answers) + _FLOOR)  # [models, probes, classes]
    means, variances = logs.mean(axis=0).ravel(), logs.var(axis=0, ddof=1).ravel()
    bands = np.array_split(np.argsort(means), _BANDS)
    deviations = np.sqrt([variances[band].mean() for band in bands])
    return np.array([means[band].mean() for band in bands]), deviations.clip(max=_MOST_DEVIATION)
