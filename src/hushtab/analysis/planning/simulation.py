"""Runs trials until their results have settled, or time is up."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import takewhile

import numpy as np

from hushtab.analysis.planning.trials import Fit, Source, Trial
from hushtab.arrays import Floats
from hushtab.errors import InputError
from hushtab.preprocess.discovery import budget
from hushtab.progress import DISPLAY, progress
from hushtab.tables.schema import Schema

FEWEST_TRIALS, MOST_TRIALS = 5, 15
_SETTLED = 0.003  # a standard error of the mean score
_DETAILED = 4  # the trials that also get a holdout, and a second draw of the noise
_NEARLY_NOTHING = 0.01  # a strength
_WEAKEST_REFERENCE = 0.5  # of the mean one: a ratio to less would be mostly luck


@dataclass
class Series:
    """One kind of fit, made on trial after trial."""

    fit: Callable[[Trial], Fit]
    holdout: tuple[float, float] | None = None  # its rows and mu
    most: int = MOST_TRIALS
    strengths: list[float] = field(default_factory=list)
    references: list[float] = field(default_factory=list)
    widths: list[float] = field(default_factory=list)
    gaps: list[float] = field(default_factory=list)  # between the scores of two draws of the noise

    @property
    def kept(self) -> Floats:
        """For each trial, the part of the strength with no privacy that this fit kept."""
        references = np.array(self.references)
        scale = np.maximum(references, max(_WEAKEST_REFERENCE * references.mean(), _NEARLY_NOTHING))
        return np.asarray(1 - (references - self.strengths) / scale)

    @property
    def deviation(self) -> float | None:
        """Of one release's score, from the luck of its noise. None if there was no time to see it."""
        return float(np.sqrt(np.mean(np.square(self.gaps)) / 2)) if self.gaps else None

    def add(self, trial: Trial) -> None:
        fit = self.fit(trial)
        self.strengths.append(fit.strength)
        self.references.append(trial.reference.strength)
        if self.holdout and len(self.widths) < _DETAILED:
            self.widths.append(trial.holdout_width(fit, *self.holdout))

    def draw_again(self, trial: Trial) -> None:
        """On the trial that was added last."""
        if self.holdout and len(self.gaps) < _DETAILED:
            again = self.fit(replace(trial, seed=trial.seed + MOST_TRIALS))
            self.gaps.append(trial.metric.score(again.strength) - trial.metric.score(self.strengths[-1]))

    def has_settled(self, trial: Trial) -> bool:
        if (count := len(self.strengths)) < FEWEST_TRIALS:
            return False
        scores = trial.metric.score(self.kept * np.mean(self.references))
        return count >= self.most or bool(scores.std(ddof=1) / math.sqrt(count) < _SETTLED)


def simulate(source: Source, every: Sequence[Series], deadline: float) -> bool:
    """Fills each series. False if the deadline, on the monotonic clock, cut that short."""
    waiting = list(every)
    with progress("Simulating", MOST_TRIALS) as advance, _without_progress(), np.errstate(all="ignore"):
        for number in range(MOST_TRIALS):
            started, trial = time.monotonic(), source.trial(number)
            if not math.isnan(trial.reference.strength):  # its test rows may all have one outcome
                for series in waiting:
                    series.add(trial)
                for series in takewhile(lambda _: time.monotonic() < deadline, waiting):
                    series.draw_again(trial)
                waiting = [series for series in waiting if not series.has_settled(trial)]
            advance()
            is_late = 2 * time.monotonic() - started > deadline  # if the next takes as long
            if not waiting or is_late:
                break
    if not every[0].strengths:
        raise InputError("The outcome is nearly always the same, so there is no score to plan for.")
    return not waiting or number == MOST_TRIALS - 1


def discovery_share(schema: Schema, signal: float) -> float:
    """About how much of mu squared a release spends on what the schema leaves out."""
    if schema.is_complete:
        return 0.0
    types = [column.type for column in schema.columns.values() if not column.is_complete]
    named = sum(kind in (None, "category") for kind in types)
    steps = [
        (budget.CLASSES, schema.lacks_classes),
        (budget.OUTCOME, schema.outcome is not None and not schema.outcome.is_complete),
        (budget.TYPES, len(types)),
        (budget.LEVELS, named),
    ]
    return budget.COUNT_SHARE + sum(price.share(count**0.5, signal, 1) for price, count in steps if count)


@contextmanager
def _without_progress() -> Iterator[None]:
    """Each fit would show a bar of its own."""
    shown = DISPLAY.set(lambda label, total: nullcontext(lambda amount=1: None))
    try:
        yield
    finally:
        DISPLAY.reset(shown)
