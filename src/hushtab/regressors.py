"""The scikit-learn faces of releases that predict a number, a count or a survival time."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self, TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from hushtab.arrays import Floats
from hushtab.base_estimator import Explanation, PrivateEstimator
from hushtab.errors import InputError
from hushtab.files import Location
from hushtab.inputs import table_of
from hushtab.outcomes.concordance import concordance
from hushtab.outcomes.interface import Wanted
from hushtab.outcomes.number import Number
from hushtab.outcomes.scalar import Scalar
from hushtab.outcomes.survival import Survival
from hushtab.privacy.guarantee import DEFAULT_DELTA, Adjacency
from hushtab.privacy.ledger import Ledger
from hushtab.tables.labels import Times
from hushtab.tables.limits import MAX_BOUND
from hushtab.tables.read.options import ReadingKeywords
from hushtab.tables.schema import Label, Schema

_Kind = TypeVar("_Kind", bound=Scalar)


class _OneScore(PrivateEstimator):
    """The estimators whose rows each have one linear predictor."""

    def _outcome(self, kind: type[_Kind]) -> _Kind:
        outcome = self._release.model.outcome
        assert isinstance(outcome, kind)  # `fit` and `load` both choose the estimator by the outcome
        return outcome

    def explain(self, X: Any, **keywords: Any) -> Explanation:
        """What each column, and each group of columns, adds to each row's linear predictor.

        That is the risk score, the prediction before it is held within its bounds, or with a log link the
        logarithm of the prediction for one unit of exposure. `effects` is [rows, parts].
        """
        parts, base, effects = self._explained(X, **keywords)
        link = self._outcome(Scalar).link
        return Explanation(parts, link.linear(base[0]), link.scale * effects[:, :, 0])


class PrivateRegressor(RegressorMixin, _OneScore):  # type: ignore[misc]
    """A differentially private model of the mean of a number or a count.

    It spends, saves and is shared as `PrivateClassifier` is, and the parameters not listed here are that
    class's.

    Parameters
    ----------
    outcome : "number" or "count"
        By default the schema's, or else a count if there is an exposure, or else a number.
    bounds : (min, max)
        Public bounds on y, which may be loose. One that is None, and not in the schema, is discovered.
    exposure : str or int
        The column of X that holds each count's exposure, such as the years insured.
    link : "identity" or "log"
        A number's. By default it is the logarithm if the number is skewed and cannot be negative.

    Attributes
    ----------
    link_ : "identity" or "log"
    holdout_score_
        The private `r2`, `rmse`, `mae` and `coverage`; None without a holdout.

    Examples
    --------
    >>> import numpy as np
    >>> from hushtab import PrivateRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.random((5000, 2))
    >>> y = 100 + 50 * X[:, 0] + rng.normal(0, 5, 5000)
    >>> model = PrivateRegressor(epsilon=3, bounds=(0, 1000)).fit(X, y)
    >>> bool(model.score(X, y) > 0.8)
    True
    >>> model.predict_interval(X[:3], level=0.8).shape
    (3, 2)
    """

    _kind = "number"

    def __init__(
        self,
        *,
        epsilon: float | None = None,
        delta: float = DEFAULT_DELTA,
        mu: float | None = None,
        adjacency: Adjacency = "add-remove",
        method: str = "steered",
        schema: Schema | Mapping[str, Any] | Location | None = None,
        outcome: Literal["number", "count"] | None = None,
        bounds: tuple[float | None, float | None] | None = None,
        exposure: str | int | None = None,
        link: Literal["identity", "log"] | None = None,
        max_weight: float | None = None,
        exclude: Sequence[str | int] | None = None,
        person: str | int | None = None,
        ledger: Ledger | Location | None = None,
        partition: str | None = None,
        purpose: str | None = None,
        check: bool = True,
        holdout: float | None = None,
        options: Mapping[str, Any] | None = None,
        scheduler: str | None = None,
    ) -> None:
        self.epsilon = epsilon
        self.delta = delta
        self.mu = mu
        self.adjacency = adjacency
        self.method = method
        self.schema = schema
        self.outcome = outcome
        self.bounds = bounds
        self.exposure = exposure
        self.link = link
        self.max_weight = max_weight
        self.exclude = exclude
        self.person = person
        self.ledger = ledger
        self.partition = partition
        self.purpose = purpose
        self.check = check
        self.holdout = holdout
        self.options = options
        self.scheduler = scheduler

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, **reading: Unpack[ReadingKeywords]
    ) -> Self:
        """Fits as `PrivateClassifier.fit` does."""
        if self.bounds is not None and np.array(self.bounds, object).shape != (2,):
            raise InputError("bounds is a pair, such as (0, 1000). Either may be None.")
        low, high = (None, None) if self.bounds is None else self.bounds
        outcome = {
            "type": self.outcome,
            "min": low,
            "max": high,
            "exposure": self.exposure,
            "link": self.link,
        }
        return self._fit(X, self._labelled(X, y, sample_weight, reading, outcome))

    @property
    def link_(self) -> str:
        return "log" if self._release.model.outcome.ratio_of else "identity"

    def predict(self, X: Any, **keywords: Any) -> Floats:
        """Each row's expected outcome, over its own exposure if there is one.

        The keywords are those of `PrivateClassifier.predict_proba`.
        """
        predictions, exposures = self._predicted(X, **keywords)
        return predictions[:, 0] * exposures

    def predict_interval(self, X: Any, level: float = 0.8, **keywords: Any) -> Floats:
        """[rows, 2]: the low and high ends between which this share of outcomes are expected to lie."""
        Wanted(interval=level)
        expected = self.predict(X, **keywords)
        return np.column_stack(self._outcome(Number).interval(expected, level))

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags


class PrivateSurvival(_OneScore):
    """A differentially private model of right-censored survival times, with proportional hazards.

    It follows scikit-survival. It spends, saves and is shared as `PrivateClassifier` is, and the parameters
    not listed here are that class's.

    Parameters
    ----------
    event : str
        The column of X that says whether each time ended in the event, if y does not hold it.
    event_values : list
        The codes in that column that mean the event; any other is censoring. By default 1, yes or true.
    max_time : float
        A public bound on the times, which may be loose. By default the schema's, or else it is discovered.

    Attributes
    ----------
    holdout_score_
        The private `concordance`, `excess_risk` and `calibration`; None without a holdout.

    Examples
    --------
    >>> import numpy as np
    >>> from hushtab import PrivateSurvival
    >>> rng = np.random.default_rng(0)
    >>> X = rng.random((5000, 2))
    >>> days = rng.exponential(2000 * np.exp(-3 * X[:, 0]))
    >>> y = np.rec.fromarrays([days < 1825, days.clip(max=1825)], names="died,days")
    >>> model = PrivateSurvival(epsilon=3, max_time=3650).fit(X, y)
    >>> bool(model.score(X, y) > 0.65)
    True
    >>> model.predict_survival(X[:3], [365, 1825]).shape
    (3, 2)
    """

    _kind = "survival"

    def __init__(
        self,
        *,
        epsilon: float | None = None,
        delta: float = DEFAULT_DELTA,
        mu: float | None = None,
        adjacency: Adjacency = "add-remove",
        method: str = "steered",
        schema: Schema | Mapping[str, Any] | Location | None = None,
        event: str | None = None,
        event_values: Sequence[Label] | None = None,
        max_time: float | None = None,
        max_weight: float | None = None,
        exclude: Sequence[str | int] | None = None,
        person: str | int | None = None,
        ledger: Ledger | Location | None = None,
        partition: str | None = None,
        purpose: str | None = None,
        check: bool = True,
        holdout: float | None = None,
        options: Mapping[str, Any] | None = None,
        scheduler: str | None = None,
    ) -> None:
        self.epsilon = epsilon
        self.delta = delta
        self.mu = mu
        self.adjacency = adjacency
        self.method = method
        self.schema = schema
        self.event = event
        self.event_values = event_values
        self.max_time = max_time
        self.max_weight = max_weight
        self.exclude = exclude
        self.person = person
        self.ledger = ledger
        self.partition = partition
        self.purpose = purpose
        self.check = check
        self.holdout = holdout
        self.options = options
        self.scheduler = scheduler

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, **reading: Unpack[ReadingKeywords]
    ) -> Self:
        """Fits as `PrivateClassifier.fit` does.

        `y` is scikit-survival's structured array: the event, then the time. Or X holds the event, which
        `event` or the schema names, and y is the times, their column's name, or None with a schema.
        """
        times, event = _split(y, self.event)
        outcome = {"event": event, "event_values": self.event_values, "max": self.max_time}
        return self._fit(X, self._labelled(X, times, sample_weight, reading, outcome))

    def predict(self, X: Any, **keywords: Any) -> Floats:
        """Each row's risk score: its log hazard ratio against a typical row. Higher means sooner."""
        return self._predicted(X, **keywords)[0][:, 0]

    def predict_survival(self, X: Any, times: ArrayLike, **keywords: Any) -> Floats:
        """[rows, times]: each row's chance of passing each time without the event."""
        try:
            at = np.asarray(times, np.float64).ravel()
        except (TypeError, ValueError):
            at = np.full(1, np.nan)
        scores, outcome = self.predict(X, **keywords), self._outcome(Survival)
        outcome.advise(Wanted(at={str(time): time for time in at.tolist()}))
        return outcome.survival(scores, at)

    def _outcome_columns(self, y: Any) -> dict[str, Any]:
        event = Times(self.schema_).declared.event or ""
        times, events = _split(y, self.event or event)
        return {self.schema_.target: times, event: None if isinstance(events, str) else events}

    def score(self, X: Any, y: Any = None) -> float:
        """Harrell's concordance on these rows. It is exact, and so NOT private."""
        scores, schema = self.predict(X), self.schema_
        reader, (times, events) = Times(schema), _split(y, self.event)
        given = {schema.target: times, reader.declared.event or "": events}
        apart = {name: each for name, each in given.items() if not isinstance(each, str | None)}
        table = table_of(apart if len(apart) == len(given) else X, list(given))
        for name in apart if len(apart) < len(given) else ():
            table = table.with_column(name, apart[name])
        unbounded = Times(schema.changed(weight=None, outcome=dict(reader.declared) | {"max": MAX_BOUND}))
        read = [(unbounded.encode(cells), unbounded.usable(cells)) for cells in table.chunks(list(given))]
        outcomes, usable = map(np.concatenate, zip((np.empty((0, 2)), np.empty(0, bool)), *read, strict=True))
        if len(usable) != len(scores):
            raise InputError(f"X has {len(scores)} rows, but y has {len(usable)}.")
        return concordance(outcomes[usable], scores[usable])


def _split(y: Any, event: str | None) -> tuple[Any, Any]:
    """The times and the events: each a column, a column's name, or None."""
    fields = getattr(getattr(y, "dtype", None), "names", None) or [*getattr(y, "columns", ())]
    if not fields and len(getattr(y, "shape", ())) < 2:
        return y, event
    if len(fields) != 2:
        raise InputError("y must have two named fields, the event and then the time, as in scikit-survival.")
    flags = [name for name in fields if name == event] or [
        name for name in fields if "bool" in str(y[name].dtype).lower()
    ]
    if len(flags) != 1:
        raise InputError(
            "Cannot tell which of y's fields is the event. Make it boolean, or name it with event=."
        )
    return _field(y, fields[fields[0] == flags[0]]), _field(y, flags[0])


class _NamedArray(np.ndarray):
    name: str


def _field(y: Any, name: str) -> Any:
    """With its name, so that a copy of it left in X is replaced, and never becomes a feature."""
    if not isinstance(y, np.ndarray):
        return y[name]
    values = np.asarray(y[name]).view(_NamedArray)
    values.name = name
    return values
