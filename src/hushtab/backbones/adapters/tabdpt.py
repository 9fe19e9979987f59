"""TabDPT (Layer 6). It can also be fine-tuned."""

import copy
from pathlib import Path
from typing import Any

import torch
from tabdpt import TabDPTClassifier
from tabdpt.utils import pad_x
from torch import Tensor, nn

from hushtab.arrays import Floats, Integers
from hushtab.backbones.adapters.base import Adapter
from hushtab.backbones.adapters.checkpoints import HubFile
from hushtab.backbones.adapters.intercept import Site
from hushtab.backbones.checks import check_rows
from hushtab.tables.layout import Layout

_ABSENT = -1e4  # the logit of a class that the context lacks


class TabDPTAdapter(Adapter):
    name = "tabdpt"
    default = HubFile("Layer6/TabDPT", "tabdpt1_3.safetensors")

    def read(self, path: Path) -> int:
        # Compiled and flash kernels would bypass the tap.
        self._unfitted = TabDPTClassifier(
            model_weight_path=str(path), device=self.device, use_flash=False, compile=False, verbose=False
        )
        return int(self._unfitted.max_num_classes)

    @property
    def network(self) -> nn.Module:
        network: nn.Module = self._unfitted.model
        return network

    def fit(self, x: Floats, codes: Integers, layout: Layout) -> Any:
        estimator = copy.deepcopy(self._unfitted, {id(self.network): self.network})  # all but the network
        estimator.fit(x, codes)
        return estimator

    def predict(self, estimator: Any, x: Floats) -> Floats:
        return super().predict(copy.copy(estimator), x)  # it keeps the last rows that it was asked about

    def sites(self) -> list[Site]:
        return [Site(layer) for layer in self._unfitted.model.transformer_encoder]

    def logits(self, x: Floats, y: Integers, queries: Floats, layout: Layout) -> Tensor:
        """What `predict_proba` computes, outside the inference mode that it imposes."""
        conditioned, queries = self.condition(x, y, layout), check_rows(queries, layout)
        logits = torch.full((len(queries), layout.classes), _ABSENT, device=self.device)
        logits[:, conditioned.seen] = 0
        for estimator, of_class in conditioned.digits:
            context, labels, asked = estimator._prepare_prediction(queries)
            rows = pad_x(torch.cat([context, asked])[None], estimator.max_features)
            logits[:, conditioned.seen] += self.network(rows, labels[None], is_cls=True)[:, 0, of_class]
        return logits


load = TabDPTAdapter
