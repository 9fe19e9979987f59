"""The holdout score of a number or a count: R², the errors and the intervals' coverage, from noisy sums."""

from dataclasses import dataclass

import numpy as np

from hushtab.arrays import Floats
from hushtab.outcomes.measuring import SPREAD_PER_DEVIATION
from hushtab.outcomes.scores import CONFIDENCE, DRAWS, Estimate, Figure, Score
from hushtab.preprocess.counts import FEWEST_ROWS, RowCount
from hushtab.privacy.queries import Asker, Rows, VectorSum

SCORED_LEVEL = 0.8
_COUNT_SHARE, _SPREAD_SHARE = 0.06, 0.05
_SPREAD_CAP = 3.0  # in spreads: for measuring the spread anew
_PARTS = {"squares": 0.55, "products": 0.12, "absolute": 0.18, "covered": 0.15}  # of the rest
# In spreads: a higher cap sees more of a tail, through more noise. Light tails need less.
_CAP, _CAP_POWER, _CAPS, _LIGHT_TAILS = 0.55, 0.28, (2.0, 20.0), 0.75
_LOWEST_R2 = -1.0


class NumberScore(Score):
    r2: Estimate  # against predicting the training rows' noisy mean, or their rate times a row's exposure
    rmse: Estimate
    mae: Estimate
    coverage: Estimate  # of the 80% intervals
    error_cap: float  # no row's error counts for more, in the model or in the mean

    def figures(self) -> list[Figure]:
        cap = f"{float(f'{self.error_cap:.3g}'):,.10g}"
        capped, span = f"a row's error counts {cap} at most", self.error_cap / 2
        lower = "lower is better; a long tail makes the true error larger"
        return [
            Figure("R²", f"0 is guessing the mean, 1 is perfect; {capped}", self.r2, 1),
            Figure(f"root mean squared error (errors capped at {cap})", lower, self.rmse, span),
            Figure("mean absolute error (capped alike)", lower, self.mae, span),
            Figure("coverage", f"of the {SCORED_LEVEL:.0%} prediction intervals", self.coverage, 0.5),
        ]


@dataclass(frozen=True)
class ErrorSums(VectorSum):
    """Sums of what `Number.row_scores` gives: the model's error, the mean's, and whether a row is covered.

    Bound: the errors are capped and divided by the cap, so each entry is from 0 to 1. So sqrt(entries).
    """

    what: str  # a key of _PARTS, or "guessed"
    cap: float
    stage = "score"

    @property
    def shape(self) -> tuple[int, ...]:
        return ({"squares": 2, "products": 3}.get(self.what, 1),)

    @property
    def bound(self) -> float:
        return float(self.shape[0] ** 0.5)

    def vectors(self, rows: Rows) -> Floats:
        error, of_mean = np.minimum(np.abs(rows.x[:, :2]) / self.cap, 1).T
        a, b = error * error, of_mean * of_mean
        entries = {
            "squares": [a, b],
            "products": [a * a, a * b, b * b],
            "absolute": [error],
            "guessed": [of_mean],
        }
        return np.column_stack(entries.get(self.what, [1 - rows.x[:, 2]]))


def score_numbers(curator: Asker, spread: float, *, is_skewed: bool, has_exposure: bool) -> NumberScore:
    (count,), count_sigma = curator.ask(RowCount(), _COUNT_SHARE)
    rows = max(float(count), FEWEST_ROWS)
    if has_exposure:  # which may account for most of the spread, and so make the cap needlessly high
        (seen,), sigma = curator.ask(ErrorSums("guessed", _SPREAD_CAP * spread), _SPREAD_SHARE)
        spread *= min(SPREAD_PER_DEVIATION * _SPREAD_CAP * (max(float(seen), 0) + 2 * sigma) / rows, 1)
    in_spreads = _CAP * (rows * curator.mu) ** _CAP_POWER * (1 if is_skewed else _LIGHT_TAILS)
    cap = spread * float(np.clip(in_spreads, *_CAPS))
    left, random = curator.remaining * (1 - 1e-9), np.random.default_rng(0)
    answers = curator.ask_together(*((ErrorSums(what, cap), part * left) for what, part in _PARTS.items()))
    units = np.maximum(count + count_sigma * random.standard_normal(DRAWS), 1)
    (a, b), (aa, ab, bb), (absolute,), (missed,) = (
        (seen[:, None] + sigma * random.standard_normal((len(seen), DRAWS))) / units
        for seen, sigma in answers
    )

    def with_luck(mean: Floats, variance: Floats) -> Floats:
        return np.asarray(mean + np.sqrt(np.clip(variance, 0, 1) / units) * random.standard_normal(DRAWS))

    ratio = np.clip(a / np.maximum(b, 1e-9), 0, 1 - _LOWEST_R2)
    excess = with_luck(a - b, aa - 2 * ratio * ab + ratio**2 * bb)
    # Where the outcome may not vary at all, any value is possible.
    r2 = np.where(b > 0, -excess / np.maximum(b, 1e-9), np.where(np.arange(DRAWS) % 2, 1, _LOWEST_R2))
    return NumberScore(
        confidence=CONFIDENCE,
        units=max(float(count), 0.0),
        r2=Estimate.of(r2, 1, _LOWEST_R2),
        rmse=Estimate.of(cap * np.sqrt(np.maximum(with_luck(a, aa - a * a), 0)), cap),
        mae=Estimate.of(cap * with_luck(absolute, a - absolute**2), cap),
        coverage=Estimate.of(1 - with_luck(missed, missed * (1 - missed)), 1),
        error_cap=cap,
    )
