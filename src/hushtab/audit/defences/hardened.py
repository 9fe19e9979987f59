"""A defended in-context model, to serve predictions from."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Floats
from hushtab.audit.defences.settings import Defence, check_defence
from hushtab.audit.loading import SchemaSource, open_for_audit, read_dataset
from hushtab.audit.targets.backbones import NamedBackbone, condition
from hushtab.errors import InputError
from hushtab.tables.encode import encode_features


class HardenedClassifier:
    """A backbone with the table `data` as its context, and `defence` in front of it.

    It holds the rows, so serve its answers and never hand it over. Hardening is no guarantee.
    """

    def __init__(
        self,
        data: object,
        defence: Defence,
        *,
        schema: SchemaSource = None,
        target: str | None = None,
        backbone: str = "icl",
        weights: str | Path | None = None,
    ) -> None:
        check_defence(defence)
        source = NamedBackbone.find(backbone, weights)
        context, self._schema = read_dataset(data, schema, target)
        if not len(context):
            raise InputError("The table has no labelled rows to use as a context.")
        self._answer = condition(source, defence, context.x, context.y, context.layout, None)
        self.classes_: NDArray[Any] = np.array(self._schema.classes)

    def predict_proba(self, X: object) -> Floats:
        """[rows, classes], in the order of `classes_`. `X` has the schema's columns."""
        names = list(self._schema.columns)
        table = open_for_audit(X, names)
        if isinstance(X, np.ndarray | list):
            table = table.renamed(names)
        parts = [
            self._answer(encode_features(cells, self._schema)).probabilities for cells in table.chunks(names)
        ]
        return np.vstack([np.empty((0, len(self.classes_))), *parts])

    def predict(self, X: object) -> NDArray[Any]:
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])
