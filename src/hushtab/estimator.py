"""The scikit-learn face of a release."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self, Unpack

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from hushtab.access import PrivacyTerms
from hushtab.arrays import Floats, Integers
from hushtab.errors import InputError
from hushtab.files import Location, whole_file
from hushtab.inputs import (
    has_names,
    is_positional,
    label_array,
    labelled_table,
    refuse_renumbered,
    table_to_predict,
    typed_like_y,
)
from hushtab.privacy.guarantee import DEFAULT_DELTA, Adjacency
from hushtab.privacy.ledger import Ledger
from hushtab.release.build import make_release, refuse_as_public
from hushtab.release.file import read_release, release_bytes
from hushtab.release.manifest import Release
from hushtab.shareable import refuse_withheld, shareable
from hushtab.tables.predictions import encoded_chunks
from hushtab.tables.read.options import ReadingKeywords, ReadOptions
from hushtab.tables.schema import Label, Schema


class Explanation(NamedTuple):
    """`base + effects.sum(axis=1)` is each row's logits, whose softmax is `predict_proba`."""

    parts: list[tuple[str, ...]]  # the columns that each part looks at: first every column alone
    base: Floats  # [classes]
    effects: Floats  # [rows, parts, classes]


class PrivateClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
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
    exclude : list of str or int
        The names or positions of columns of X to leave out, such as IDs.
    person : str or int
        The column of person IDs. The guarantee then covers each person's rows together.
    ledger : path
        The ledger that each fit charges. By default, the one that HUSHTAB_LEDGER names.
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
    holdout_score_
        The private `auc`, `log_loss` and `calibration`; None without a holdout.
    """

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
        exclude: Sequence[str | int] | None = None,
        person: str | int | None = None,
        ledger: Ledger | Location | None = None,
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
        self.exclude = exclude
        self.person = person
        self.ledger = ledger
        self.check = check
        self.holdout = holdout
        self.options = options
        self.scheduler = scheduler

    def fit(self, X: Any, y: Any = None, **reading: Unpack[ReadingKeywords]) -> Self:
        """Fits on a table, an array or a file. `y` may be left out if X holds the schema's target.

        The keywords are the reading flags, such as ``date_order="dmy"`` or ``sheet="Data"``.
        """
        refuse_withheld(vars(self))
        how = ReadOptions.spelt(**reading)
        given = labelled_table(X, y, self.schema, self.classes, self.person, self.exclude, how)
        if self.check:
            refuse_renumbered(y, given.schema.classes)
        terms = PrivacyTerms(
            epsilon=1.0 if self.epsilon is None and self.mu is None else self.epsilon,
            delta=self.delta,
            mu=self.mu,
            adjacency=self.adjacency,
            person=given.person,
            ledger=self.ledger,
            check=self.check,
            holdout=self.holdout,
            scheduler=self.scheduler,
        )
        refuse_as_public(X, self.options)
        release = make_release(
            given.table, given.schema, terms, self.method, self.options, given.label_type, given.shared_inputs
        )
        self._hold(release, given.inputs, has_names(X))
        labels, declared = self.schema_.classes or [], given.schema.classes is not None
        self.classes_, self._order = _sorted(typed_like_y(labels, given.label_type, declared=declared))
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
        chunks = self._encoded(X, show_values=show_values, check=check, **reading)
        parts = [self._release.model.probabilities(x) for x in chunks]
        return np.concatenate([np.empty((0, len(self.classes_))), *parts])[:, self._order]

    def predict(self, X: Any, **keywords: Any) -> NDArray[Any]:
        """The likeliest class of each row. The keywords are those of `predict_proba`."""
        likeliest = self.predict_proba(X, **keywords).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def explain(self, X: Any, **keywords: Any) -> Explanation:
        """What each column, and each group of columns, adds to each row's logits. For the steered method."""
        chunks, model, names = (
            list(self._encoded(X, **keywords)),
            self._release.model.additive,
            list(self.schema_.columns),
        )
        if model is None:
            raise InputError("Only the steered method can explain its predictions.")
        effects = model.explain(np.concatenate([np.empty((0, len(names))), *chunks]))
        named = [tuple(names[column] for column in part) for part in model.parts]
        return Explanation(named, model.intercept[self._order], effects[:, :, self._order])

    def save(self, path: Location) -> None:
        """Writes the release. An existing file is never overwritten."""
        check_is_fitted(self)
        with whole_file(path, overwrite=False) as draft:
            draft.write_bytes(release_bytes(self._release))

    def __getstate__(self) -> dict[str, Any]:
        """A fitted estimator may be shared, so its pickles and copies hold the release and plain values."""
        state = dict(super().__getstate__())
        if "_release" in state:
            state |= shareable({name: state[name] for name in PrivateClassifier._get_param_names()})
            state["classes_"], state["_order"] = _sorted(self.schema_.classes or [])
        return state

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return str(BaseEstimator.__repr__(copy.copy(self), N_CHAR_MAX))

    def _repr_html_inner(self) -> Any:
        return BaseEstimator._repr_html_inner(copy.copy(self))

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        return BaseEstimator._repr_mimebundle_(copy.copy(self), **kwargs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = tags.classifier_tags.poor_score = True
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _hold(self, release: Release, inputs: list[str], are_named: bool) -> Self:
        self._release = release
        self.schema_, self.guarantee_ = release.schema, release.manifest.guarantee
        self.holdout_score_, self.n_features_in_ = release.manifest.score, len(inputs)
        self.classes_, self._order = _sorted(release.schema.classes or [])
        self.feature_names_in_ = np.array(inputs, dtype=object)
        if not are_named:
            del self.feature_names_in_
        return self

    def _encoded(
        self, X: Any, *, show_values: bool = False, check: bool = True, **reading: Any
    ) -> Iterator[Floats]:
        check_is_fitted(self)
        manifest, how = self._release.manifest, ReadOptions.spelt(**{"multiline": None} | reading)
        training, inputs = self._release.training_table, manifest.inputs or list(self.schema_.columns)
        table = table_to_predict(X, how, training, inputs)
        return (x for _, x in encoded_chunks(table, training, check=check, show_values=show_values))


def _sorted(labels: list[Label]) -> tuple[NDArray[Any], Integers]:
    """scikit-learn's metrics assume sorted classes, whatever order the schema lists them in."""
    order = np.array(sorted(range(len(labels)), key=lambda k: (isinstance(labels[k], str), labels[k])))
    return label_array(labels)[order], order


def load(path: Location, *, weights: Location | None = None) -> PrivateClassifier:
    """Opens a release as a fitted estimator. `weights` names any third party's weights that it needs."""
    release = read_release(path, weights)
    manifest, claim = release.manifest, release.manifest.guarantee
    estimator = PrivateClassifier(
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
