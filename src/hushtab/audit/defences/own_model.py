"""`leave-nearest-out` around a user's own scikit-learn classifier, which is given their rows unchanged."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier

from hushtab.arrays import Floats, Integers
from hushtab.audit import frames
from hushtab.audit.categories import column_from, with_categories
from hushtab.audit.defences.settings import Defence, LeaveNearestOut
from hushtab.audit.defences.split_ai import SplitAI
from hushtab.audit.protocol import AuditPlan
from hushtab.audit.targets.interface import Answers
from hushtab.audit.targets.sklearn_api import Decode, fitted_estimator, refittable
from hushtab.errors import InputError
from hushtab.tables.layout import Levels


@dataclass(frozen=True)
class _Fold:
    model: Any
    decode: Decode
    labels: list[object]

    def __call__(self, x: Floats) -> Answers:
        return fitted_estimator(self.model, self.decode, self.labels)(x)


class OwnModel:
    def __init__(
        self, estimator: Any, data: Any, target: str | None, person: str | None, defence: Defence
    ) -> None:
        if not isinstance(defence, LeaveNearestOut):
            raise InputError(
                f"{defence.name} edits attention. For your own classifier, use LeaveNearestOut()."
            )
        if not hasattr(estimator, "get_params") or isinstance(estimator, type):
            raise InputError(f"model must be a name or a scikit-learn classifier, not {estimator!r}.")
        whole, labels = _features_and_labels(data, target)
        table = frames.select(whole, [name for name in frames.names_of(whole) if name != person])
        dataset, decode, self.classes = frames.encode(table, labels)
        persons = with_categories(
            dataset, [], lambda name: column_from(name, frames.column(whole, name)), AuditPlan(person=person)
        ).person_codes
        self.estimator, self._layout = estimator, dataset.layout
        self._names = list(table.columns) if hasattr(table, "columns") else None
        self._codes = {  # for each categorical column, by each level's repr
            index: dict(zip(map(repr, cells.tolist()), dataset.x[:, index], strict=True))
            for index, cells in enumerate(self._columns(table))
            if isinstance(self._layout.columns[index], Levels)
        }
        self._folds: list[_Fold] = []

        def fit_rows(rows: Integers) -> _Fold:
            y = np.asarray(self.classes)[dataset.y[rows]]
            # Most classifiers refuse a single class.
            model = refittable(estimator) if len(set(y)) > 1 else DummyClassifier()
            self._folds.append(_Fold(model.fit(_take(table, rows), y), decode, self.classes))
            return self._folds[-1]

        self._ensemble = SplitAI(fit_rows, dataset.x, dataset.y, dataset.layout, defence, 0, persons)

    def probabilities(self, X: Any) -> Floats:
        table = self._like_training(X)
        x = np.column_stack([self._encode(*column) for column in enumerate(self._columns(table))])

        def ask(fold: int, rows: Integers) -> Answers:
            as_given = replace(self._folds[fold], decode=lambda _: _take(table, rows))
            return as_given(x[rows])

        return self._ensemble.answer(x, ask).probabilities

    def _like_training(self, X: Any) -> Any:
        if self._names is None:
            X, width = np.asarray(X), len(self._layout.columns)
            if X.ndim != 2 or X.shape[1] != width:
                raise InputError(f"X must be rows of {width} columns, and has the shape {list(X.shape)}.")
            return X
        if absent := [name for name in self._names if name not in list(getattr(X, "columns", ()))]:
            raise InputError(
                f"X must be a frame like the one that was fitted. It lacks the column {absent[0]!r}."
            )
        return X[self._names]

    def _columns(self, table: Any) -> list[Any]:
        return list(table.T) if self._names is None else [table[name].to_numpy() for name in self._names]

    def _encode(self, index: int, cells: Any) -> Floats:
        if index in self._codes:
            return np.array([self._codes[index].get(repr(cell), np.nan) for cell in cells.tolist()])
        try:
            return np.asarray(cells, dtype=np.float64)
        except (TypeError, ValueError):
            name = index if self._names is None else self._names[index]
            raise InputError(f"Column {name!r} held numbers when it was fitted. Give it numbers.") from None


def _features_and_labels(data: Any, target: str | None) -> tuple[Any, Any]:
    if isinstance(data, tuple) and len(data) == 2 and target is None:
        return frames.as_table(data[0]), data[1]
    if target not in list(getattr(data, "columns", ())):
        raise InputError(
            "With a scikit-learn classifier, give (X, y), or a pandas or Polars frame and the name of its "
            "target column."
        )
    return data[[name for name in data.columns if name != target]], data[target]


def _take(table: Any, rows: Integers) -> Any:
    return table.iloc[rows] if hasattr(table, "iloc") else table[rows]
