"""The released model: a backbone whose context is the labelled queries."""

from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from hushtab.arrays import Floats, Integers, Tensors, stored
from hushtab.backbones import Backbone, Predictor
from hushtab.backbones.checks import check_rows
from hushtab.backbones.stored import restore_backbone, store_backbone
from hushtab.errors import InputError
from hushtab.methods.interface import Settings
from hushtab.methods.tabpate.calibration import fit_slope
from hushtab.methods.tabpate.options import MOST_QUERIES
from hushtab.outcomes.classes import Classes
from hushtab.tables.layout import Layout

_VERSION = 1
_WEIGHTS = "backbone/"


@dataclass(frozen=True)
class Student:
    backbone: Backbone
    layout: Layout
    x: Floats  # synthetic or public rows, never private ones
    y: Integers
    slope: float
    offsets: Floats  # [classes]
    rows: float
    class_shares: Floats
    recipe: Settings  # how the context was made; for the reader only
    format_version, binning, additive, histograms = 1, None, None, ()

    @property
    def outcome(self) -> Classes:
        return Classes(self.layout.classes, self.class_shares)

    @property
    def holds_public_rows(self) -> bool:
        return self.recipe.get("queries") == "public"

    @cached_property
    def _predictor(self) -> Predictor:
        return self.backbone.condition(self.x, self.y, self.layout)

    def __getstate__(self) -> dict[str, Any]:
        """Without the predictor: it is other people's code, and may have been shown private rows."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def scores(self, x: Floats) -> Floats:
        """The backbone's log probabilities, centred. With no context to tell classes apart, zeros."""
        if len(np.unique(self.y)) < 2:
            return np.zeros((len(x), self.layout.classes))
        logs = np.log(np.nan_to_num(self._predictor.probabilities(x)) + 1e-7)
        return np.asarray(logs - logs.mean(axis=1, keepdims=True))

    def probabilities(self, x: Floats) -> Floats:
        return np.asarray(softmax(self.slope * self.scores(x) + self.offsets, axis=1))

    def rowwise_probabilities(self, x: Floats) -> Floats:
        """One row at a time, since a matrix product gives a row other last bits in other company."""
        probabilities = np.tile(self.class_shares, (len(x), 1))
        for place, row in enumerate(x):
            with suppress(Exception):  # a third party's backbone may fail on one row, which must not show
                probabilities[place] = self.probabilities(row[None].copy())[0]
        return probabilities

    def matched_to(self, x: Floats, chances: Floats) -> "Student":
        """The same student, with the slope and offsets that come closest to `chances` on the rows `x`."""
        scores = self.scores(x)
        slope, offsets = fit_slope(scores, (scores * chances).sum(axis=1).mean(), chances.mean(axis=0))
        return replace(self, slope=slope, offsets=offsets)

    def state(self) -> tuple[Settings, Tensors]:
        backbone, weights = store_backbone(self.backbone)
        tensors: Tensors = {
            # A release holds finite numbers only, so gaps are kept as a mask.
            "context/x": np.nan_to_num(self.x),
            "context/missing": np.isnan(self.x).astype(np.uint8),
            "context/y": self.y,
            "calibration": np.append(self.slope, self.offsets),
            "rows": np.array([self.rows]),
            "class_shares": self.class_shares,
        }
        tensors |= {_WEIGHTS + name: value for name, value in weights.items()}
        return {"version": _VERSION, "backbone": backbone, "recipe": self.recipe}, tensors


def restore(layout: Layout, settings: Settings, tensors: Tensors, checkpoint: str | None) -> Student:
    if settings.get("version") != _VERSION or not isinstance(settings.get("recipe"), dict):
        raise InputError("its tabpate settings are damaged, or come from a newer version of hushtab")
    y = stored(tensors, "context/y", "i8", (None,))
    shape = (len(y), len(layout.columns))
    missing = stored(tensors, "context/missing", "u1", shape)
    x = check_rows(np.where(missing, np.nan, stored(tensors, "context/x", "f8", shape)), layout)
    if len(y) > MOST_QUERIES or ((y < 0) | (y >= layout.classes)).any():
        raise InputError("its student context is too long, or holds an impossible label")
    calibration = stored(tensors, "calibration", "f8", (1 + layout.classes,))
    shares = stored(tensors, "class_shares", "f8", (layout.classes,))
    if np.abs(calibration).max() > 1e15 or not ((shares > 0) & (shares <= 1)).all():
        raise InputError("its calibration or its class shares are impossible")
    weights = {name.removeprefix(_WEIGHTS): tensors[name] for name in tensors if name.startswith(_WEIGHTS)}
    backbone = restore_backbone(settings.get("backbone"), weights, checkpoint)
    rows, slope = float(stored(tensors, "rows", "f8", (1,))[0]), float(calibration[0])
    return Student(backbone, layout, x, y, slope, calibration[1:], rows, shares, settings["recipe"])
