"""A defended model, to serve predictions from."""

import secrets
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Floats
from hushtab.audit.defences.own_model import OwnModel
from hushtab.audit.defences.settings import Defence, LeaveNearestOut, check_defence
from hushtab.audit.loading import SchemaSource, read_dataset
from hushtab.audit.protocol import AuditPlan
from hushtab.audit.targets.defended import defended_target
from hushtab.audit.targets.interface import Fitted, Target
from hushtab.audit.targets.registry import check_model, named_target
from hushtab.errors import InputError
from hushtab.tables.drafting import template
from hushtab.tables.encode import encode_features
from hushtab.tables.read.options import ReadingKeywords, ReadOptions
from hushtab.tables.read.source import open_table
from hushtab.tables.read.table import Table
from hushtab.tables.schema import Label, Schema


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
    classes : list, optional
        With `target`, the labels to learn. By default, all that it holds.
    person : str, optional
        The column of person IDs. It is no feature, and `LeaveNearestOut` leaves out a person's rows together.
    model : str or scikit-learn classifier, default "icl"
        A name that `audit_table` takes, or a classifier or pipeline. That is cloned for each fold, and
        is given the columns just as they come.
    backbone : str, optional
        Another name for `model`.
    weights : path, optional
        A backbone's checkpoint.
    **reading
        The reading flags, such as `separator=";"`. Of these, `date_order` also applies to later queries.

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
        classes: list[Label] | None = None,
        person: str | None = None,
        model: Any = None,
        backbone: Any = "icl",
        weights: str | Path | None = None,
        **reading: Unpack[ReadingKeywords],
    ) -> None:
        check_defence(defence)
        if model is not None and backbone != "icl":
            raise InputError("backbone is another name for model. Give one of them.")
        model = backbone if model is None else model
        self.defence = defence
        self.served: NamedModel | OwnModel
        if isinstance(model, str):
            check_model(model, weights=weights)
            options = ReadOptions.spelt(**{"multiline": None, **reading})
            table, declared = _open(data, options, schema, target, classes)
            self.served = NamedModel(model, weights, table, declared, person, defence)
        elif (schema, classes, weights, reading) == (None, None, None, {}):
            self.served = OwnModel(model, data, target, person, defence)
        else:
            raise InputError(
                "A scikit-learn classifier takes its rows as they are: give only target and person."
            )
        self.classes_: NDArray[Any] = np.array(self.served.classes)

    def predict_proba(self, X: object) -> Floats:
        """Predict probabilities, in the order of `classes_`.

        Parameters
        ----------
        X : table or path
            With the columns of `data`.

        Returns
        -------
        ndarray of shape (rows, classes)
        """
        return self.served.probabilities(X)

    def predict(self, X: object) -> NDArray[Any]:
        """Predict each row's likeliest class.

        Parameters
        ----------
        X : table or path
            With the columns of `data`.

        Returns
        -------
        ndarray of shape (rows,)
        """
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])


def _open(
    data: object, options: ReadOptions, schema: SchemaSource, target: str | None, classes: list[Label] | None
) -> tuple[Table, Schema]:
    if schema is None and target is not None:
        table = open_table(data, options, expect=[target])
        return table, template(table, target, classes)
    if schema is None or target is not None or classes is not None:
        raise InputError(
            "Give either a schema, or the name of the target column (with classes, if you wish)."
        )
    schema = schema if isinstance(schema, Schema) else Schema.load(schema)
    return open_table(data, options, expect=[schema.target, *schema.columns]), schema


class NamedModel:
    def __init__(
        self,
        name: str,
        weights: str | Path | None,
        table: Table,
        schema: Schema,
        person: str | None,
        defence: Defence,
    ) -> None:
        rows, self.schema = read_dataset(table, schema, None, AuditPlan(person=person))
        self._reading = ReadOptions(multiline=None, date_order=table.notation.date_order)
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
        table = open_table(X, self._reading, expect=names)
        if isinstance(X, np.ndarray | list):
            table = table.renamed(names)
        parts = [encode_features(cells, self.schema) for cells in table.chunks(names)]
        return np.vstack([np.empty((0, len(names))), *parts])

    def probabilities(self, X: object) -> Floats:
        x = self.encode(X)
        return self.answer(x).probabilities if len(x) else np.empty((0, len(self.classes)))
