"""The scikit-learn face of a release."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from hushtab.analysis.evaluation.result import Evaluation
from hushtab.analysis.thresholds import DecisionRule
from hushtab.arrays import Floats, Integers
from hushtab.base_estimator import ESTIMATORS, Explanation, PrivateEstimator
from hushtab.errors import InputError
from hushtab.files import Location
from hushtab.inputs import (
    is_positional,
    label_array,
    refuse_renumbered,
    typed_like_y,
)
from hushtab.privacy.guarantee import DEFAULT_DELTA, Adjacency
from hushtab.privacy.ledger import Ledger
from hushtab.progress import notice
from hushtab.regressors import PrivateRegressor, PrivateSurvival
from hushtab.release.file import read_release
from hushtab.release.manifest import Release
from hushtab.release.pooling import open_sites, pool_releases
from hushtab.tables.read.options import ReadingKeywords
from hushtab.tables.schema import Label, Schema


class PrivateClassifier(ClassifierMixin, PrivateEstimator):  # type: ignore[misc]
    """A differentially private classifier, with its preprocessing inside the guarantee.

    Every `fit` spends the budget anew, with secure noise and no seed. Once fitted, the estimator holds a
    release, and may be saved, pickled and shared. Its pickles, copies and repr keep only the parameters that
    are plain values, since a table or a fitted teacher may carry private rows.

    Parameters
    ----------
    epsilon, delta, mu
        The budget, as epsilon at delta, or as mu in Gaussian DP. With neither, epsilon is 1.
    adjacency : "add-remove" or "replace-one"
    method : "steered", "privtab" or "tabpate"
    schema : Schema or path
        What is public about the table. Whatever it leaves out is discovered privately, from the budget.
    classes : list
        The class labels, if the schema does not give them.
    max_weight : float
        A public bound on `sample_weight`: larger weights are clipped to it, and the noise grows with it. By
        default the schema's, or else it is discovered.
    exclude : list of str or int
        The names or positions of columns of X to leave out, such as IDs.
    person : str or int
        The column of person IDs. The guarantee then covers each person's rows together.
    ledger : path
        The ledger that each fit charges. By default, the one that HUSHTAB_LEDGER names.
    partition : str
        A name for units that, on the owner's word, no other partition of the ledger has.
    purpose : str
        What the fit is for, to be kept in the ledger.
    check : bool
        Whether to run the owner's check, which refuses a misread table before any spend.
    holdout : float
        The share of units set aside at random for a private score.
    options : dict
        The method's own options.
    scheduler : str
        The address of a Dask scheduler, whose workers then see the raw rows and do the sums.

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_
        As usual in scikit-learn.
    schema_ : Schema
        The complete schema.
    guarantee_
        Its `epsilon`, `delta`, `mu`, `extra_delta`, `adjacency` and `unit`.
    sites_ : list
        Of a model from `pool`: each site's `name`, `guarantee`, noisy `rows` and `weight`. Otherwise empty.
    holdout_score_
        The private `auc`, `log_loss` and `calibration`; None without a holdout.

    Examples
    --------
    >>> dose = np.linspace(0, 10, 2000)[:, None]
    >>> model = PrivateClassifier(epsilon=3, classes=["no", "yes"])
    >>> model = model.fit(dose, np.where(dose[:, 0] > 5, "yes", "no"))
    >>> model.save("model.hush")
    >>> load("model.hush").predict([[1.0], [9.0]]).tolist()
    ['no', 'yes']
    """

    _kind = "class"

    def __init__(
        self,
        *,
        epsilon: float | None = None,
        delta: float = DEFAULT_DELTA,
        mu: float | None = None,
        adjacency: Adjacency = "add-remove",
        method: str = "steered",
        schema: Schema | Mapping[str, Any] | Location | None = None,
        classes: Sequence[Label] | None = None,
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
        self.classes = classes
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
        """Spend the budget on a release.

        Parameters
        ----------
        X : table, array, list of dicts, or path
        y : array or str, optional
            The labels, or the name of their column in X. By default, the schema's target.
        sample_weight : array or str, optional
            The rows' weights, or the name of their column in X.
        **reading
            The reading flags, such as ``date_order="dmy"`` or ``sheet="Data"``.

        Returns
        -------
        self

        Raises
        ------
        InputError
            If the table or a parameter is refused. The message says so if budget had been spent by then.
        BudgetError
            If the ledger has no room. Nothing is spent.
        """
        given = self._labelled(X, y, sample_weight, reading, classes=self.classes)
        if self.check:
            refuse_renumbered(y, given.schema.classes)
        self._fit(X, given)
        stored = self.schema_.classes or []
        labels = typed_like_y(given.classes or stored, given.label_type, declared=bool(given.classes))
        if labels != stored:
            notice(
                f"This estimator predicts {labels}, like y, but its saved release and its pickles predict "
                f"{stored}. To make them agree, pass classes={labels}."
            )
        self.classes_, self._order = _sorted(labels)
        return self

    def predict_proba(
        self, X: Any, *, show_values: bool = False, check: bool = True, **reading: Unpack[ReadingKeywords]
    ) -> Floats:
        """Probabilities [rows, classes], in the order of `classes_`. Costs no privacy.

        Parameters
        ----------
        X : table, array, list of dicts, or path
        show_values : bool
            Whether warnings and errors may quote X's cells.
        check : bool
            Whether to refuse a column that is mostly misread or clipped. Otherwise it draws a warning.
        **reading
            The reading flags, as in `fit`.
        """
        return self._predicted(X, show_values=show_values, check=check, **reading)[0][:, self._order]

    def predict(
        self, X: Any, *, threshold: float | None = None, positive: Label | None = None, **keywords: Any
    ) -> NDArray[Any]:
        """Predict each row's likeliest class, or flag one class from a threshold up.

        Parameters
        ----------
        X, **keywords
            As in `predict_proba`.
        threshold : float, optional
            A row whose probability of `positive` is at least this gets that class. Any other row gets the
            likeliest of the rest.
        positive : label, optional
            By default, the last of ``schema_.classes``.

        Returns
        -------
        ndarray of shape (rows,)
        """
        probabilities = self.predict_proba(X, **keywords)
        if threshold is None and positive is None:
            return np.asarray(self.classes_[probabilities.argmax(axis=1)])
        as_declared = np.argsort(self._order)
        chosen = DecisionRule(self.schema_, threshold, positive).choose(probabilities[:, as_declared])
        return np.asarray(self.classes_[as_declared[chosen]])

    def explain(self, X: Any, **keywords: Any) -> Explanation:
        """Say what each column, and each group of columns, adds to each row's logits. For the steered method.

        Parameters
        ----------
        X, **keywords
            As in `predict_proba`.

        Returns
        -------
        parts : list of tuple of str
            The columns that each part looks at: first every column alone.
        base : ndarray of shape (classes,)
        effects : ndarray of shape (rows, parts, classes)
            ``base + effects.sum(axis=1)`` is the logits.
        """
        parts, base, effects = self._explained(X, **keywords)
        return Explanation(parts, base[self._order], effects[:, :, self._order])

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_release" in state:  # in the release's own type, since y's may tell of a row
            state["classes_"], state["_order"] = _sorted(self.schema_.classes or [])
        return state

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags

    def _hold(self, release: Release, inputs: list[str], are_named: bool) -> Self:
        self.classes_, self._order = _sorted(release.schema.classes or [])
        return super()._hold(release, inputs, are_named)


def _sorted(labels: list[Label]) -> tuple[NDArray[Any], Integers]:
    """scikit-learn's metrics assume sorted classes, whatever order the schema lists them in."""
    order = np.array(sorted(range(len(labels)), key=lambda k: (isinstance(labels[k], str), labels[k])))
    return label_array(labels)[order], order


def estimator_for(kind: str) -> type[PrivateEstimator]:
    """The class that fits this kind of outcome."""
    classes = PrivateClassifier, PrivateRegressor, PrivateSurvival
    return {each.__name__: each for each in classes}[ESTIMATORS[kind]]


def evaluate(model: PrivateEstimator | Location, X: Any, y: Any = None, **keywords: Any) -> Evaluation:
    """Measure a release on labelled rows, with 95% intervals. The result is NOT private.

    Parameters
    ----------
    model : fitted estimator or path
    X, y, **keywords
        As in `PrivateClassifier.evaluate`.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> import numpy as np
    >>> from hushtab import PrivateRegressor, evaluate
    >>> X = np.random.default_rng(0).random((3000, 2))
    >>> y = 100 + 50 * X[:, 0]
    >>> PrivateRegressor(epsilon=3, bounds=(0, 1000)).fit(X[:2000], y[:2000]).save("model.hush")
    >>> found = evaluate("model.hush", X[2000:], y[2000:], by=np.where(X[2000:, 1] < 0.5, "east", "west"))
    >>> found.by["east"].metrics["r2"].value > 0.7
    True
    """
    if not isinstance(model, PrivateEstimator | str | os.PathLike):
        raise InputError(f"Give a release's path or a hushtab estimator, not a {type(model).__name__}.")
    fitted: PrivateEstimator = model if isinstance(model, PrivateEstimator) else load(model)
    return fitted.evaluate(X, y, **keywords)


def load(path: Location, *, weights: Location | None = None) -> Any:
    """Open a release as a fitted estimator.

    Parameters
    ----------
    path : str or path
    weights : str or path, optional
        A third party's weights, if the release is pinned to them.

    Returns
    -------
    PrivateClassifier, PrivateRegressor or PrivateSurvival
        Whichever suits the release's outcome. See their examples.
    """
    return _estimator_of(read_release(path, weights))


def pool(*models: PrivateEstimator | Location | Sequence[PrivateEstimator | Location]) -> Any:
    """Combine several sites' steered releases, with one schema, into one. It spends no privacy.

    Parameters
    ----------
    *models : fitted estimators or paths, or one list of them
        One for each site. An earlier pool may be among them. A file's name is published in the pool.

    Returns
    -------
    PrivateClassifier, PrivateRegressor or PrivateSurvival
        Its `guarantee_` is for someone who is at every site. `sites_` has each site's own.

    Raises
    ------
    InputError
        If the schemas differ, or one release is given twice.

    Examples
    --------
    >>> dose = np.linspace(0, 10, 2000)[:, None]
    >>> ill = np.where(dose[:, 0] > 5, "yes", "no")
    >>> schema = {"target": "ill", "classes": ["no", "yes"], "columns": {"dose": {"min": 0, "max": 20}}}
    >>> north, south = (PrivateClassifier(schema=schema).fit(dose[k::2], ill[k::2]) for k in (0, 1))
    >>> both = pool(north, south)
    >>> both.predict([[1.0], [9.0]]).tolist()
    ['no', 'yes']
    >>> [site.guarantee.epsilon for site in both.sites_], round(both.guarantee_.epsilon, 2)
    ([1.0, 1.0], 1.47)
    """
    sources: list[Location | Release] = []
    for each in (
        model for given in models for model in (given if isinstance(given, list | tuple) else [given])
    ):
        if isinstance(each, PrivateEstimator):
            check_is_fitted(each)
        elif not isinstance(each, str | os.PathLike):
            raise InputError(
                f"Pool fitted private estimators, or releases' paths, not a {type(each).__name__}."
            )
        sources.append(each._release if isinstance(each, PrivateEstimator) else each)
    return _estimator_of(pool_releases(open_sites(sources)))


def _estimator_of(release: Release) -> PrivateEstimator:
    manifest, claim = release.manifest, release.manifest.guarantee
    estimator = estimator_for(release.schema.kind)(
        mu=claim.mu,
        delta=claim.delta,
        adjacency=claim.adjacency,
        method=manifest.method,
        schema=manifest.declared_schema,
        person=manifest.person,
        check=manifest.checked,
        holdout=manifest.holdout,
    )
    names = list(release.schema.columns)
    return estimator._hold(release, names, are_named=not all(map(is_positional, names)))
