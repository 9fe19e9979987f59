"""PrivTab as a release method: private preprocessing, then the summary, within one budget."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Annotated, Literal

import torch
from pydantic import BaseModel, Field, ValidationError
from torch import Tensor

from hushtab.arrays import Floats, Tensors, stored
from hushtab.errors import InputError
from hushtab.methods.interface import Method, Settings
from hushtab.methods.privtab.attention_sum import release_summary
from hushtab.methods.privtab.checkpoints import Checkpoints, Weights, load_checkpoints
from hushtab.methods.privtab.fixed_blocks import check_row_independence, in_fixed_blocks
from hushtab.methods.privtab.located import LocatedInputs, fit_located
from hushtab.methods.privtab.network import PredictionNetwork
from hushtab.methods.privtab.prediction import embed, predict, unembed
from hushtab.methods.privtab.sizes import STATES, Sizes
from hushtab.methods.privtab.zscores import ZScores, fit_zscores
from hushtab.outcomes.classes import Classes
from hushtab.preprocess.binning import Binning
from hushtab.privacy.queries import Asker
from hushtab.tables.layout import Layout

_INPUTS: dict[str, type[LocatedInputs | ZScores]] = {"located": LocatedInputs, "paper": ZScores}


class _Settings(BaseModel, strict=True):
    version: Literal[1]
    rows: Annotated[float, Field(gt=0, allow_inf_nan=False)]
    preprocessing: Literal["located", "paper"]
    sizes: dict[Literal["features", "width", "latents", "hidden"], int] = Field(min_length=4)
    checkpoint_sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    embedded: bool  # our own checkpoint's prediction weights are in the release; any other is only pinned


@dataclass(eq=False)
class PrivTabModel:
    settings: _Settings
    classes: int
    inputs: LocatedInputs | ZScores
    summary: Tensor  # [5, M, D]
    predictor: PredictionNetwork | None  # None until pinned weights are first needed
    weights: Weights = None  # where the user says that they are
    format_version, additive, holds_public_rows, histograms = 1, None, False, ()

    @property
    def rows(self) -> float:
        return self.settings.rows

    @property
    def outcome(self) -> Classes:
        """The paper's preprocessing measures no class shares."""
        shares = self.inputs.class_shares if isinstance(self.inputs, LocatedInputs) else None
        return Classes(self.classes, shares)

    @property
    def binning(self) -> Binning | None:
        return self.inputs.lookup.binning if isinstance(self.inputs, LocatedInputs) else None

    def probabilities(self, x: Floats) -> Floats:
        features = self.inputs.features(x)
        return self.inputs.probabilities(predict(self._predictor(), self.summary, features, self.classes))

    def rowwise_probabilities(self, x: Floats) -> Floats:
        """For private rows, as in a holdout: no bit depends on another row."""
        predictor, summary = self._predictor(), self.summary.double()
        by_label = in_fixed_blocks(
            lambda rows: predictor(summary, rows, self.classes), self.inputs.features(x)
        )
        return self.inputs.probabilities(by_label)

    def state(self) -> tuple[Settings, Tensors]:
        tensors = self.inputs.tensors() | {"summary": self.summary.numpy()}
        return self.settings.model_dump(), tensors | (
            embed(self._predictor()) if self.settings.embedded else {}
        )

    def _predictor(self) -> PredictionNetwork:
        if self.predictor is None:
            sha256 = self.settings.checkpoint_sha256
            if self.weights is None:
                raise InputError(
                    "This release does not hold the PrivTab checkpoint that it was made with. "
                    f"Give it with --weights: its file has SHA-256 {sha256}."
                )
            checkpoint = load_checkpoints(self.weights).pinned(sha256)
            if asdict(checkpoint.network.sizes) != self.settings.sizes:
                raise InputError("This release is damaged: it does not fit its checkpoint. Get a fresh copy.")
            self.predictor = checkpoint.predictor()
        return self.predictor


@dataclass(frozen=True)
class PrivTabMethod(Method):
    weights: Weights = None
    preprocessing: Literal["located", "paper"] = "located"

    def __post_init__(self) -> None:
        if self.preprocessing not in tuple(_INPUTS):
            raise InputError(f"The preprocessing must be 'located' or 'paper', not {self.preprocessing!r}.")

    def check_size(self, columns: int, classes: int) -> None:
        self._checkpoints.short.network.sizes.refuse_too_large(columns, classes)

    def check(self, layout: Layout | None) -> None:
        if layout is not None:
            self.check_size(len(layout.columns), layout.classes)
        check_row_independence(self._checkpoints.short)

    def fit(self, curator: Asker, layout: Layout) -> PrivTabModel:
        short = self._checkpoints.short
        inputs: LocatedInputs | ZScores
        if self.preprocessing == "paper":
            inputs, rows = fit_zscores(curator, layout)
        else:
            inputs, rows = fit_located(curator, layout, short.network.sizes.features, whiten=short.whitened)
        checkpoint = self._checkpoints.for_rows(rows)  # the noisy count
        summary = release_summary(curator, checkpoint.network, inputs.prepare)
        settings = {
            "version": 1,
            "rows": rows,
            "preprocessing": self.preprocessing,
            "sizes": asdict(short.network.sizes),
            "checkpoint_sha256": checkpoint.sha256,
            "embedded": self.weights is None,
        }
        return PrivTabModel(
            _Settings.model_validate(settings), layout.classes, inputs, summary, checkpoint.predictor()
        )

    def restore(self, layout: Layout, settings: Settings, tensors: Tensors, weights: Weights) -> PrivTabModel:
        try:
            known = _Settings.model_validate(settings)
        except ValidationError as error:
            raise InputError("its PrivTab settings are damaged, or from a later version") from error
        sizes = Sizes(**{str(name): size for name, size in known.sizes.items()})
        inputs = _INPUTS[known.preprocessing].restore(layout, tensors)
        if inputs.width < 1:
            raise InputError("it has no inputs")
        sizes.refuse_too_large(inputs.width, layout.classes)
        summary = torch.tensor(stored(tensors, "summary", "f4", (STATES, sizes.latents, sizes.width)))
        # Weights that are given are held against the pin, even where ours are embedded.
        predictor = unembed(tensors, sizes) if known.embedded and weights is None else None
        return PrivTabModel(known, layout.classes, inputs, summary, predictor, weights)

    @cached_property
    def _checkpoints(self) -> Checkpoints:
        return load_checkpoints(self.weights)


METHOD = PrivTabMethod
