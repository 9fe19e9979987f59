"""A defended model, to serve predictions from."""

import secrets
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Floats
from hushtab.audit.defences.own_model import OwnModel
from hushtab.audit.defences.settings import Defence, LeaveNearestOut, check_defence
from hushtab.audit.loading import SchemaSource, open_for_audit, read_dataset
from hushtab.audit.protocol import AuditPlan
from hushtab.audit.targets.defended import defended_target
from hushtab.audit.targets.interface import Fitted, Target
from hushtab.audit.targets.registry import check_model, named_target
from hushtab.errors import InputError
from hushtab.tables.encode import encode_features


class HardenedClassifier:
    """A model of the table `data`, with `defence` in front of it.

    It holds the rows, so serve its answers and never hand it over. Hardening is no guarantee.

    Parameters
    ----------
    data : path, frame or (X, y)
        The rows, with their labels. A scikit-learn classifier takes a frame or `(X, y)`.
    defence : LeaveNearestOut, NeighbourKAnonymity, TargetedKAnonymity, UniformKAnonymity or AttentionDropout
        All but the first edit attention, and so need a backbone.
    schema : Schema or path, optional
    target : str, optional
        The label column, if there is no schema.
    person : str, optional
        The column of person IDs. It is no feature, and `LeaveNearestOut` leaves out a person's rows together.
    model : str or scikit-learn classifier, default "icl"
        A name that `audit_table` takes, or a classifier or pipeline. That is cloned for each fold, and
        is given the columns just as they come.
    backbone : str, optional
        Another name for `model`.
    weights : path, optional
        A backbone's checkpoint.

    Attributes
    ----------
    classes_ : ndarray
        The classes, in the order of `predict_proba`'s columns.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from hushtab.audit import LeaveNearestOut
    >>> X, y = load_wine(return_X_y=True)
    >>> model = HardenedClassifier((X[1:], y[1:]), LeaveNearestOut(), model=GaussianNB())
    >>> model.predict(X[:1])
    array([0])
    """

    def __init__(
        self,
        data: object,
        defence: Defence,
        *,
        schema: SchemaSource = None,
        target: str | None = None,
        person: str | None = None,
        model: Any = None,
        backbone: Any = "icl",
        weights: str | Path | None = None,
    ) -> None:
        check_defence(defence)
        if model is not None and backbone != "icl":
            raise InputError("backbone is another name for model. Give one of them.")
        model = backbone if model is None else model
        self.defence = defence
        self.served: NamedModel | OwnModel
        if isinstance(model, str):
            self.served = NamedModel(model, weights, data, schema, target, person, defence)
        elif schema is None and weights is None:
            self.served = OwnModel(model, data, target, person, defence)
        else:
            raise InputError(
                "A scikit-learn classifier takes no schema and no weights. Give the target alone."
            )
        self.classes_: NDArray[Any] = np.array(self.served.classes)

    def predict_proba(self, X: object) -> Floats:
        """[rows, classes], in the order of `classes_`. `X` has the columns of `data`."""
        return self.served.probabilities(X)

    def predict(self, X: object) -> NDArray[Any]:
        """The likeliest class of each row."""
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])


class NamedModel:
    def __init__(
        self,
        name: str,
        weights: str | Path | None,
        data: object,
        schema: SchemaSource,
        target: str | None,
        person: str | None,
        defence: Defence,
    ) -> None:
        check_model(name, weights=weights)
        rows, self.schema = read_dataset(data, schema, target, AuditPlan(person=person))
        if not len(rows):
            raise InputError("The table has no labelled rows to learn from.")
        self.classes = list(self.schema.classes or ())
        self.target = defended_target(named_target(name, rows, AuditPlan(), weights=weights), defence)
        # Every server must deal the same folds, but nobody may foresee which weights are dropped.
        seed = 0 if isinstance(defence, LeaveNearestOut) else secrets.randbits(128)
        self._rows, self._seed = rows, seed
        self.answer = self._fit(self.target.seen_by("probabilities"))

    def seen_by(self, attacker: str) -> Fitted:
        """For an audit: the same model, which also shows its attention if the attacker sees that."""
        return (
            self._fit(self.target) if self.target.has_attention and attacker == "attention" else self.answer
        )

    def _fit(self, target: Target) -> Fitted:
        rows = self._rows
        fit = target.for_persons(rows.persons.codes) if target.for_persons and rows.persons else target.fit
        return fit(rows.x, rows.y, rows.layout, self._seed)

    def encode(self, X: object) -> Floats:
        names = list(self.schema.columns)
        table = open_for_audit(X, names)
        if isinstance(X, np.ndarray | list):
            table = table.renamed(names)
        parts = [encode_features(cells, self.schema) for cells in table.chunks(names)]
        return np.vstack([np.empty((0, len(names))), *parts])

    def probabilities(self, X: object) -> Floats:
        x = self.encode(X)
        return self.answer(x).probabilities if len(x) else np.empty((0, len(self.classes)))
