"""Release once and predict later, on arrays that are already scaled, in the authors' file formats."""

import math
import os
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from hushtab.access import PrivacyTerms, open_arrays
from hushtab.arrays import Floats, Integers
from hushtab.errors import InputError
from hushtab.files import whole_file
from hushtab.methods.privtab.attention_sum import release_summary
from hushtab.methods.privtab.checkpoints import (
    Checkpoint,
    Weights,
    build_predictor,
    checked_tensor,
    load_checkpoints,
    read_limited,
    sizes_of,
    unpickled,
)
from hushtab.methods.privtab.fixed_blocks import check_row_independence
from hushtab.methods.privtab.network import PredictionNetwork
from hushtab.methods.privtab.prediction import QUERIES_AT_ONCE, predict
from hushtab.methods.privtab.sizes import PAPER, STATES, Sizes
from hushtab.privacy.ledger import Ledger
from hushtab.progress import notice

_FORMAT_VERSION = 1
_PIN = "checkpoint_sha256"  # our addition to the authors' formats, which their readers pass over
_LARGEST_VALUE = 1e4  # far beyond any z-score, and far from overflowing single precision


@dataclass(frozen=True, eq=False)
class ReleasedSummary:
    """One replace-one mu-GDP summary of a table, with the weights that predict from it. It holds no row.

    Make one with `create` or `load`. Whatever scaled the columns is not covered by the guarantee.

    Attributes
    ----------
    mu : float
    num_features, num_classes : int

    Examples
    --------
    >>> x = np.random.default_rng(0).standard_normal((300, 2))
    >>> released = ReleasedSummary.create(x, (x[:, 0] > 0).astype(int), mu=1, num_classes=2)
    >>> released.save("summary.pt")
    >>> ReleasedSummary.load("summary.pt").predict_proba(x[:3]).shape
    (3, 2)
    """

    mu: float
    num_features: int
    num_classes: int
    _summary: Tensor = field(repr=False)  # [5, M, D]
    _predictor: PredictionNetwork = field(repr=False)
    _sha256: str | None = field(repr=False)

    @classmethod
    def create(
        cls,
        x: ArrayLike,
        y: ArrayLike,
        *,
        mu: float,
        num_classes: int,
        weights: Weights = None,
        ledger: Ledger | str | os.PathLike[str] | None = None,
        partition: str | None = None,
        purpose: str | None = None,
    ) -> "ReleasedSummary":
        """Spend mu on a summary. The number of rows is public.

        Parameters
        ----------
        x : array of shape (rows, features)
            Already scaled, as z-scores are.
        y : array of shape (rows,)
            Labels from 0 to `num_classes` - 1.
        mu : float
        num_classes : int
        weights : str or path, optional
            A checkpoint, or a folder of them. By default, the shipped weights.
        ledger, partition, purpose
            As in `hushtab.PrivateClassifier`.

        Returns
        -------
        ReleasedSummary
        """
        terms = PrivacyTerms(
            mu=mu, adjacency="replace-one", ledger=ledger, partition=partition, purpose=purpose
        )
        if not isinstance(num_classes, Integral) or num_classes < 2:
            raise InputError(f"The number of classes must be a whole number from 2 up, not {num_classes!r}.")
        features = _features(x, "The context")
        labels = _labels(y, len(features), num_classes)
        checkpoint = load_checkpoints(weights).for_rows(len(features))
        checkpoint.network.sizes.refuse_too_large(features.shape[1], num_classes)
        check_row_independence(checkpoint)
        with open_arrays(features, labels, terms, "privtab") as curator:
            summary = release_summary(curator, checkpoint.network, _as_given)
        counts = features.shape[1], int(num_classes)
        return cls(curator.guarantee.mu, *counts, summary, checkpoint.predictor(), checkpoint.sha256)

    def predict_proba(self, x: ArrayLike, *, batch_size: int = QUERIES_AT_ONCE) -> Floats:
        """Predict, at no cost in privacy.

        Parameters
        ----------
        x : array of shape (rows, features)
            Scaled as the context was.
        batch_size : int
            How many rows go through the network at once, which sets the memory that is needed.

        Returns
        -------
        ndarray of shape (rows, classes)
        """
        if not isinstance(batch_size, Integral) or batch_size < 1:
            raise InputError(f"The batch size must be a whole number from 1 up, not {batch_size!r}.")
        features = _features(x, "The queries")
        if features.shape[1] != self.num_features:
            raise InputError(
                f"The queries have {features.shape[1]} columns and the context had {self.num_features}. "
                "Give the same columns, in the same order."
            )
        return predict(self._predictor, self._summary, features, self.num_classes, batch_size)

    def save(self, path: str | os.PathLike[str], *, bundle: bool = True) -> None:
        """Write a file. An existing one is never overwritten.

        Parameters
        ----------
        path : str or path
        bundle : bool
            A bundle predicts by itself. Otherwise the file holds the summary alone, and needs its checkpoint.
        """
        with whole_file(path, overwrite=False) as draft:
            write_summary(self, draft, bundle=bundle)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, weights: Weights = None) -> "ReleasedSummary":
        """Read a bundle or a summary file.

        Parameters
        ----------
        path : str or path
        weights : str or path, optional
            For a summary file, the weights that made it.

        Returns
        -------
        ReleasedSummary
        """
        content = read_limited(Path(path))
        try:
            saved = unpickled(content)
            mu, features, classes, pin = _facts(saved)
            bundled = _bundled(saved["state_dict"]) if "state_dict" in saved else None
        except InputError as error:
            raise InputError(
                f"{path} is not a PrivTab bundle or summary. {error} "
                "For a .hush release, use hushtab predict."
            ) from error
        if bundled:
            sizes, summary, predictor = bundled
        else:
            checkpoint = _checkpoint_of(pin, weights)
            sizes, predictor = checkpoint.network.sizes, checkpoint.predictor()
            summary = _summary(saved.get("summary"), sizes)
        sizes.refuse_too_large(features, classes)
        return cls(mu, features, classes, summary, predictor, pin)


def write_summary(released: ReleasedSummary, path: Path, *, bundle: bool) -> None:
    summary = {"summary": released._summary[None].clone()}
    weights = {name: tensor.float() for name, tensor in released._predictor.state_dict().items()}
    saved = {
        "format_version": _FORMAT_VERSION,
        "mu": released.mu,
        "num_features": released.num_features,
        "num_classes": released.num_classes,
        **({_PIN: released._sha256} if released._sha256 else {}),
        **({"state_dict": summary | weights} if bundle else summary),
    }
    with path.open("wb") as file:
        torch.save(saved, file)
    if released._summary.shape[1:] != (PAPER.latents, PAPER.width):
        notice(
            "The PrivTab authors' code cannot load this file, since it builds only a network of the paper's "
            "size. Predict with hushtab, or export with their checkpoint as the weights."
        )


def _as_given(x: Floats, y: Integers) -> tuple[Floats, Integers]:
    return x, y


def _numbers(values: ArrayLike, name: str) -> Floats:
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError):  # their messages may quote a private value
        array = np.array("")
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise InputError(
            f"{name} must hold finite numbers only. For text and missing values, use "
            "hushtab release --method privtab."
        )
    return array.astype(np.float64)


def _features(x: ArrayLike, name: str) -> Floats:
    features = _numbers(x, name)
    if features.ndim != 2 or features.shape[1] == 0:
        raise InputError(f"{name} must have shape [rows, columns], with one column or more.")
    return features.clip(-_LARGEST_VALUE, _LARGEST_VALUE)


def _labels(y: ArrayLike, rows: int, classes: int) -> Integers:
    labels = _numbers(y, "The labels")
    if rows == 0 or labels.shape != (rows,):
        raise InputError("The context needs at least one row, and one label for each row.")
    if ((labels < 0) | (labels >= classes) | (labels % 1 != 0)).any():
        raise InputError(f"The labels must be whole numbers from 0 to {classes - 1}. Renumber them.")
    return labels.astype(np.int64)


def _facts(saved: dict[str, Any]) -> tuple[float, int, int, str | None]:
    version, mu, features, classes, pin = map(
        saved.get, ("format_version", "mu", "num_features", "num_classes", _PIN)
    )
    if type(version) is not int or version != _FORMAT_VERSION:
        raise InputError(f"Its format version is not {_FORMAT_VERSION}.")
    if not (isinstance(mu, int | float) and 0 < mu < math.inf):
        raise InputError("Its mu is not a positive number.")
    if not (isinstance(features, int) and isinstance(classes, int) and features >= 1 and classes >= 2):
        raise InputError("Its counts of features and classes are impossible.")
    if not (pin is None or (isinstance(pin, str) and len(pin) == 64 and pin.isalnum())):
        raise InputError("Its checkpoint's hash is damaged.")
    return float(mu), features, classes, pin


def _bundled(state: object) -> tuple[Sizes, Tensor, PredictionNetwork]:
    summary = state.pop("summary", None) if isinstance(state, dict) else None
    if not (isinstance(state, dict) and isinstance(summary, Tensor) and summary.ndim == 4):
        raise InputError("It has no summary.")
    sizes = sizes_of(state, summary.shape[2])
    return sizes, _summary(summary, sizes), build_predictor(sizes, state)


def _summary(tensor: object, sizes: Sizes) -> Tensor:
    try:
        return checked_tensor("summary", tensor, (1, STATES, sizes.latents, sizes.width))[0]
    except InputError as error:
        raise InputError(f"The summary does not fit these weights. {error}") from error


def _checkpoint_of(pin: str | None, weights: Weights) -> Checkpoint:
    checkpoints = load_checkpoints(weights)
    if pin:
        return checkpoints.pinned(pin)
    if weights is None or checkpoints.short is not checkpoints.long:
        raise InputError(
            "This summary does not say which checkpoint made it. Give that one file as the weights."
        )
    notice(
        "This summary does not say which checkpoint made it. With any other, its predictions mean nothing."
    )
    return checkpoints.short
