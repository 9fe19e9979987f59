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
_PARTS_IF_SKEWED = _PARTS | {"squares": 0.3, "products": 0.1, "absolute": 0.1, "covered": 0.12, "gain": 0.38}
# In spreads: a higher cap sees more of a tail, through more noise.
_CAP, _CAP_IF_SKEWED, _CAP_POWER, _CAPS = 0.41, 0.72, 0.28, (2.0, 20.0)
_LOWEST_R2, _FARTHEST = -1.0, 1e6  # the second, in caps, keeps the squares finite


class NumberScore(Score):
    r2: Estimate  # against predicting the training rows' noisy mean, or their rate times a row's exposure
    rmse: Estimate
    mae: Estimate
    coverage: Estimate  # of the 80% intervals
    error_cap: float  # no row's error counts for more, nor its gain for more than the square

    def figures(self) -> list[Figure]:
        cap = f"{float(f'{self.error_cap:.3g}'):,.10g}"
        capped, span = f"no row counts for more than an error of {cap}", self.error_cap / 2
        lower = "lower is better; a long tail makes the true error larger"
        return [
            Figure("R² (capped)", f"0 is guessing the mean, 1 is perfect; {capped}", self.r2, 1),
            Figure(f"root mean squared error (errors capped at {cap})", lower, self.rmse, span),
            Figure("mean absolute error (capped alike)", lower, self.mae, span),
            Figure("coverage", f"of the {SCORED_LEVEL:.0%} prediction intervals", self.coverage, 0.5),
        ]


@dataclass(frozen=True)
class ErrorSums(VectorSum):
    """Sums of what `Number.row_scores` gives: the model's error, the mean's, and whether a row is covered.

    A row's gain is the mean's squared error less the model's. In a long tail both errors pass the cap, and
    the model would get no credit for the rows that matter most. So there the gain itself is capped.

    Bound: errors and gains are capped and divided by their cap, so each entry is within 1 of 0.
    So sqrt(entries).
    """

    what: str  # a key of _PARTS_IF_SKEWED, or "guessed"
    cap: float
    is_skewed: bool = False
    stage = "score"

    @property
    def shape(self) -> tuple[int, ...]:
        return ({"squares": 2, "products": 3}.get(self.what, 1),)

    @property
    def bound(self) -> float:
        return float(self.shape[0] ** 0.5)

    def vectors(self, rows: Rows) -> Floats:
        sizes = np.minimum(np.abs(rows.x[:, :2]).T, _FARTHEST * self.cap) / self.cap
        error, of_mean = np.minimum(sizes, 1)
        a, b = error * error, of_mean * of_mean
        gain = np.clip(sizes[1] * sizes[1] - sizes[0] * sizes[0], -1, 1) if self.is_skewed else b - a
        entries = {
            "squares": [a, b],
            "products": [gain * gain, gain * b, b * b],
            "gain": [gain],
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
    in_spreads = (_CAP_IF_SKEWED if is_skewed else _CAP) * (rows * curator.mu) ** _CAP_POWER
    cap = spread * float(np.clip(in_spreads, *_CAPS))
    left, random = curator.remaining * (1 - 1e-9), np.random.default_rng(0)
    parts = _PARTS_IF_SKEWED if is_skewed else _PARTS
    answers = curator.ask_together(
        *((ErrorSums(what, cap, is_skewed), part * left) for what, part in parts.items())
    )
    units = np.maximum(count + count_sigma * random.standard_normal(DRAWS), 1)
    (a, b), (gg, gb, bb), (absolute,), (missed,), *asked = (
        (seen[:, None] + sigma * random.standard_normal((len(seen), DRAWS))) / units
        for seen, sigma in answers
    )

    def with_luck(mean: Floats, variance: Floats) -> Floats:
        return np.asarray(mean + np.sqrt(np.clip(variance, 0, 1) / units) * random.standard_normal(DRAWS))

    gain = asked[0][0] if is_skewed else b - a
    ratio, aa = np.clip(gain / np.maximum(b, 1e-9), _LOWEST_R2, 1), gg - 2 * gb + bb
    gain = with_luck(gain, gg - 2 * ratio * gb + ratio**2 * bb)
    # Where the outcome may not vary at all, any value is possible.
    r2 = np.where(b > 0, gain / np.maximum(b, 1e-9), np.where(np.arange(DRAWS) % 2, 1, _LOWEST_R2))
    return NumberScore(
        confidence=CONFIDENCE,
        units=max(float(count), 0.0),
        r2=Estimate.of(r2, 1, _LOWEST_R2),
        rmse=Estimate.of(cap * np.sqrt(np.maximum(with_luck(a, aa - a * a), 0)), cap),
        mae=Estimate.of(cap * with_luck(absolute, a - absolute**2), cap),
        coverage=Estimate.of(1 - with_luck(missed, missed * (1 - missed)), 1),
        error_cap=cap,
    )
