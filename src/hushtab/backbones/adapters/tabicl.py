"""TabICL (Qu et al.)."""

from pathlib import Path
from typing import Any

import torch
from tabicl import TabICLClassifier
from tabicl._model.tabicl import TabICL

from hushtab.arrays import Floats, Integers
from hushtab.backbones.adapters.base import Adapter
from hushtab.backbones.adapters.checkpoints import HubFile
from hushtab.backbones.adapters.intercept import Site
from hushtab.tables.layout import Layout


class _Preloaded(TabICLClassifier):  # type: ignore[misc]
    def _load_model(self) -> None:
        """The original reads the checkpoint again in every fit, which hundreds of teachers cannot afford."""


class TabICLAdapter(Adapter):
    name = "tabicl"
    default = HubFile("jingang/TabICL", "tabicl-classifier-v2-20260212.ckpt")

    def read(self, path: Path) -> int:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        self._network = TabICL(**checkpoint["config"]).eval()
        self._network.load_state_dict(checkpoint["state_dict"])
        if self._network.max_classes < 2:
            raise ValueError("This is a regressor.")
        return int(self._network.max_classes)

    def fit(self, x: Floats, codes: Integers, layout: Layout) -> Any:
        # FlashAttention 3 would bypass the tap.
        estimator = _Preloaded(allow_auto_download=False, device=self.device, use_amp=False, use_fa3=False)
        estimator.model_ = self._network
        return estimator.fit(x, codes)

    def sites(self) -> list[Site]:
        return [Site(block.attn) for block in self._network.icl_predictor.tf_icl.blocks]


load = TabICLAdapter
