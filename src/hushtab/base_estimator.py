"""What every private estimator shares: fitting a release, predicting, and keeping rows out of its copies."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from hushtab.access import PrivacyTerms, epsilon_or_default
from hushtab.analysis.effects import effects_of
from hushtab.analysis.evaluation.assemble import evaluate_release
from hushtab.analysis.evaluation.result import Evaluation
from hushtab.analysis.evaluation.rows import Reading
from hushtab.arrays import Floats
from hushtab.errors import InputError
from hushtab.export.targets import Request, export_bytes, named_times, refuse_other_file, target_for
from hushtab.files import Location, whole_file
from hushtab.inputs import Labelled, has_names, labelled_table, table_to_predict, with_columns
from hushtab.privacy.receipts import Run, paying_for
from hushtab.release.about import read_about
from hushtab.release.build import make_release, refuse_as_public
from hushtab.release.file import release_bytes
from hushtab.release.manifest import Release
from hushtab.shareable import masked, refuse_withheld, shareable
from hushtab.tables.few_rows import FewRows
from hushtab.tables.predictions import encoded_chunks, exposure_column, exposures
from hushtab.tables.read.options import ReadingKeywords, ReadOptions
from hushtab.tables.read.table import Table
from hushtab.tables.remembering import open_to_predict
from hushtab.tables.schema import Label

ESTIMATORS = {
    "class": "PrivateClassifier",
    "number": "PrivateRegressor",
    "count": "PrivateRegressor",
    "survival": "PrivateSurvival",
}


class Explanation(NamedTuple):
    """`base + effects.sum(axis=1)` is each row's linear predictor.

    For classes that is the logits, whose softmax is `predict_proba`. Other outcomes have no axis of classes.
    """

    parts: list[tuple[str, ...]]  # the columns that each part looks at: first every column alone
    base: Floats  # [classes]
    effects: Floats  # [rows, parts, classes]


class PrivateEstimator(BaseEstimator):  # type: ignore[misc]
    """A subclass declares its parameters, of which this class reads those of `PrivateClassifier`."""

    _kind: ClassVar[str]  # of outcome, unless the parameters or the schema name another
    max_weight: float | None = None  # for pickles from before there were weights
    partition: str | None = None  # and likewise
    purpose: str | None = None
    _run = Run()  # the last fit's charges, so that `save` can tell the ledger what they paid for

    def _labelled(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        reading: Mapping[str, Any],
        outcome: Mapping[str, Any] | None = None,
        classes: Any = None,
    ) -> Labelled:
        refuse_withheld(vars(self))
        how, weight = ReadOptions.spelt(**reading), {"column": sample_weight, "max": self.max_weight}
        given = labelled_table(
            X, y, self.schema, classes, self.person, self.exclude, how, weight, outcome, self._kind
        )
        if (suited := ESTIMATORS[given.schema.kind]) != ESTIMATORS[self._kind]:
            raise InputError(f"The outcome's type is {given.schema.kind}. Use {suited}.")
        return given

    def _fit(self, X: Any, given: Labelled) -> Self:
        terms = PrivacyTerms(
            epsilon=epsilon_or_default(self.epsilon, self.mu),
            delta=self.delta,
            mu=self.mu,
            adjacency=self.adjacency,
            person=given.person,
            ledger=self.ledger,
            partition=self.partition,
            purpose=self.purpose,
            check=self.check,
            holdout=self.holdout,
            scheduler=self.scheduler,
        )
        refuse_as_public(X, self.options)
        with paying_for(f"{ESTIMATORS[self._kind]}.fit") as run:
            release = make_release(
                given.table,
                given.schema,
                terms,
                self.method,
                self.options,
                given.label_type,
                given.shared_inputs,
            )
        self._run = run
        return self._hold(release, given.inputs, has_names(X))

    def _explained(self, X: Any, **keywords: Any) -> Explanation:
        """In raw predictions."""
        (x, _), model, names = (
            self._all_encoded(X, **keywords),
            self._release.model.additive,
            [*self.schema_.columns],
        )
        if model is None:
            raise InputError("Only the steered method can explain its predictions.")
        named = [tuple(names[column] for column in part) for part in model.parts]
        return Explanation(named, model.intercept, model.explain(x))

    def effects(self) -> list[dict[str, Any]]:
        """Each column's effects against a reference value, with 95% intervals. For the steered method.

        The intervals allow for the privacy noise and for the sample. They come from the release alone, so
        they cost no privacy.

        Returns
        -------
        list of dict
            Each has the `column`, its `value`, the `reference` value, the `effect`, and the interval's `low`
            and `high`, which are None for a release from before there were intervals. `measure` says whether
            it is an odds, rate, mean or hazard ratio, or a difference, and `outcome` says of what.

        Examples
        --------
        >>> import numpy as np
        >>> from hushtab import PrivateClassifier
        >>> rng = np.random.default_rng(0)
        >>> smokes = rng.choice(["no", "yes"], 5000)
        >>> ill = rng.random(5000) < np.where(smokes == "yes", 0.5, 0.25)
        >>> columns = {"smokes": {"values": ["no", "yes"]}}
        >>> schema = {"target": "ill", "classes": [False, True], "columns": columns}
        >>> first = PrivateClassifier(schema=schema).fit({"smokes": smokes}, ill).effects()[0]
        >>> first["value"], first["reference"], first["measure"]
        ('yes', 'no', 'odds ratio')
        >>> 1 < first["low"] < first["high"] < 9
        True
        """
        check_is_fitted(self)
        return effects_of(self._release.model, self.schema_).records()

    def evaluate(
        self,
        X: Any,
        y: Any = None,
        *,
        by: Any = None,
        at: float | None = None,
        thresholds: Sequence[float] | None = None,
        positive: Label | None = None,
        person: Any = None,
        sample_weight: Any = None,
        show_values: bool = False,
        check: bool = True,
        **reading: Unpack[ReadingKeywords],
    ) -> Evaluation:
        """Measure the model on labelled rows, with 95% intervals. The result is NOT private.

        Parameters
        ----------
        X : table, array, list of dicts, or path
        y : array, optional
            The outcomes, as for `fit`, unless X holds them under the model's names.
        by : str or array, optional
            A column of X, or its values, whose subgroups are evaluated too.
        at : float, optional
            For survival, the time by which risks are judged. By default, near the median of the times.
        thresholds : list of float, optional
            The risks at which rows are flagged. By default, the round ones that part these rows.
        positive : label, optional
            Of two classes, the one to flag. By default, the schema's last.
        person, sample_weight : str or array, optional
            Each row's person and weight. By default, the columns that the fit used, if X has them.
        show_values, check, **reading
            As in `PrivateClassifier.predict_proba`.

        Returns
        -------
        Evaluation
            With the attributes `metrics`, `calibration`, `thresholds`, `by` and `shift`, and `as_json()`.

        Examples
        --------
        >>> import numpy as np
        >>> from hushtab import PrivateClassifier
        >>> rng = np.random.default_rng(0)
        >>> X = rng.random((6000, 2))
        >>> y = rng.random(6000) < X[:, 0]
        >>> model = PrivateClassifier(epsilon=3).fit(X[:4000], y[:4000])
        >>> auc = model.evaluate(X[4000:], y[4000:]).metrics["auc"]
        >>> 0.75 < auc.low < auc.value < auc.high < 0.9
        True
        """
        table = self._table_to_predict(X, reading)
        for name, values in self._outcome_columns(y).items():
            if isinstance(values, str) and table.resolve(values) != table.resolve(name):
                raise InputError(f"y names {values!r}, but the model's column is {name!r}. Pass its values.")
            table = table if isinstance(values, str | None) else table.with_column(name, values)
        table, names = with_columns(table, {"group": by, "person": person, "weight": sample_weight})
        how = Reading(names["group"], names["person"], names["weight"], check, show_values)
        return evaluate_release(self._release, table, how, thresholds, positive, at)

    def _outcome_columns(self, y: Any) -> dict[str, Any]:
        return {self.schema_.target: y}

    def save(self, path: Location, *, about: Mapping[str, Any] | Location | None = None) -> None:
        """Write the release. An existing file is never overwritten.

        Parameters
        ----------
        path : str or path
            By custom it ends in ``.hush``.
        """
        check_is_fitted(self)
        release = self._release.with_about(read_about(about or {}))
        with whole_file(path, overwrite=False) as draft:
            draft.write_bytes(release_bytes(release))
        self._run.record(path)

    def export(
        self,
        path: Location,
        to: str | None = None,
        *,
        at: ArrayLike = (),
        dialect: str | None = None,
        table: str | None = None,
        keep: str | Sequence[str] = (),
    ) -> None:
        """Writes the model in a form that runs without Python. It spends no privacy.

        It warns of whatever the target cannot do exactly as `predict` does.

        Parameters
        ----------
        path : str or path-like
            The file. Only an earlier export is replaced.
        to : {"json", "sql", "r", "onnx", "html"}, optional
            By default, the file's suffix.
        at : array-like, optional
            For survival, the times to give risks by.
        dialect : {"sqlite", "duckdb", "postgres"}, default "sqlite"
            For SQL.
        table : str, default "data"
            For SQL, the table to score.
        keep : str or list of str, optional
            For SQL, columns to copy through, such as an ID.

        Examples
        --------
        >>> import pathlib, sqlite3
        >>> from hushtab import PrivateClassifier
        >>> rows = [{"age": age % 90, "ill": age % 90 > 60} for age in range(2000)]
        >>> schema = {"target": "ill", "classes": [False, True], "columns": {"age": {"min": 0, "max": 120}}}
        >>> PrivateClassifier(epsilon=5, schema=schema).fit(rows).export("ill.sql", table="patients")
        >>> database = sqlite3.connect(":memory:")
        >>> _ = database.execute("CREATE TABLE patients AS SELECT 85 AS age")
        >>> database.execute(pathlib.Path("ill.sql").read_text()).fetchone()[0]
        'True'
        >>> database.close()
        """
        check_is_fitted(self)
        kept = [keep] if isinstance(keep, str) else keep
        request = Request(target_for(path, to), named_times(at), dialect, table, kept)
        refuse_other_file(path, request)
        with whole_file(path, overwrite=True) as draft:
            draft.write_bytes(export_bytes(self._release, request))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """As scikit-learn's, but an option that might hold rows prints as ``<withheld>``."""
        parameters = dict(super().get_params(deep))
        return {name: masked(value) if name == "options" else value for name, value in parameters.items()}

    def __getstate__(self) -> dict[str, Any]:
        """A fitted estimator may be shared, so its pickles and copies hold the release and plain values."""
        state = dict(super().__getstate__())
        state.pop("_run", None)
        if "_release" in state:
            # A user's subclass may have other parameters than ours, and stores ours all the same.
            ours = next(kind for kind in type(self).__mro__ if "_kind" in vars(kind))
            names = ours._get_param_names()  # type: ignore[attr-defined]
            state |= shareable({name: state[name] for name in names if name in state})
        return state

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return str(BaseEstimator.__repr__(copy.copy(self), N_CHAR_MAX))

    def _repr_html_inner(self) -> Any:
        return BaseEstimator._repr_html_inner(copy.copy(self))

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        return BaseEstimator._repr_mimebundle_(copy.copy(self), **kwargs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _hold(self, release: Release, inputs: list[str], are_named: bool) -> Self:
        self._release = release
        self.schema_, self.guarantee_ = release.schema, release.manifest.guarantee
        self.sites_ = release.manifest.sites
        self.holdout_score_, self.n_features_in_ = release.manifest.score, len(inputs)
        self.feature_names_in_ = np.array(inputs, dtype=object)
        if not are_named:
            del self.feature_names_in_
        return self

    def _predicted(self, X: Any, **keywords: Any) -> tuple[Floats, Floats]:
        """The inverse link's outputs, [rows, outputs], and the rows' exposures."""
        parts = [(self._release.model.probabilities(x), each) for x, each in self._encoded(X, **keywords)]
        return _joined(parts, self._release.model.outcome.width)

    def _all_encoded(self, X: Any, **keywords: Any) -> tuple[Floats, Floats]:
        return _joined(list(self._encoded(X, **keywords)), len(self.schema_.columns))

    def _table_to_predict(self, X: Any, reading: Mapping[str, Any]) -> Table:
        check_is_fitted(self)
        manifest, how = self._release.manifest, ReadOptions.spelt(**{"multiline": None, **reading})
        training, inputs = self._release.training_table, manifest.inputs or list(self.schema_.columns)
        return table_to_predict(X, how, training, inputs, type(self).__name__)

    def _encoded(
        self, X: Any, *, show_values: bool = False, check: bool = True, **reading: Any
    ) -> Iterator[tuple[Floats, Floats]]:
        check_is_fitted(self)
        if not reading and (few := self._release.few_rows.encode(X)):
            return _completed(few, check, show_values)
        table, training = self._table_to_predict(X, reading), self._release.training_table
        exposure = exposure_column(table, self.schema_)
        chunks = encoded_chunks(table, training, check=check, also=exposure, show_values=show_values)
        return ((x, exposures(cells, exposure)) for cells, x in chunks)


def _completed(few: FewRows, check: bool, show_values: bool) -> Iterator[tuple[Floats, Floats]]:
    """The rows and their exposures, once the reader has taken what was left to it."""
    if few.data is None:
        yield few.x, np.ones(len(few.x))
        return
    table = open_to_predict(few.data, ReadOptions(multiline=None), few.training)
    exposure = exposure_column(table, few.training.schema)
    chunks = encoded_chunks(
        table, few.training, check=check, also=exposure, show_values=show_values, has_other_values=True
    )
    for cells, x in chunks:  # so few rows are one chunk
        few.x[:, few.left] = x
        yield few.x, exposures(cells, exposure)


def _joined(parts: Sequence[tuple[Floats, Floats]], width: int) -> tuple[Floats, Floats]:
    first, second = map(np.concatenate, zip((np.empty((0, width)), np.empty(0)), *parts, strict=True))
    return first, second
