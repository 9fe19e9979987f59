"""TabPFN (Prior Labs), versions 2 to 3.5. Real-TabPFN is the same code with another checkpoint."""

from pathlib import Path
from typing import Any

import torch
from tabpfn import TabPFNClassifier
from tabpfn.base import ModelSpecs
from tabpfn.model_loading import load_model

from hushtab.arrays import Floats, Integers
from hushtab.backbones.adapters.base import Adapter
from hushtab.backbones.adapters.checkpoints import HubFile
from hushtab.backbones.adapters.intercept import Site
from hushtab.tables.layout import Layout, Levels


class TabPFNAdapter(Adapter):
    name = "tabpfn"
    # Later versions' weights are for non-commercial use, and sit behind a login.
    default = HubFile("Prior-Labs/TabPFN-v2-clf", "tabpfn-v2-classifier-finetuned-zk73skhh.ckpt")

    def read(self, path: Path) -> int:
        network, _, architecture, inference = load_model(path=path, estimator_type="classifier")
        self._specs = ModelSpecs(network, architecture, inference)
        return int(min(architecture.max_num_classes, inference.MAX_NUMBER_OF_CLASSES))

    def fit(self, x: Floats, codes: Integers, layout: Layout) -> Any:
        categories = [j for j, column in enumerate(layout.columns) if isinstance(column, Levels)]
        return TabPFNClassifier(
            model_path=self._specs,  # a loaded network, so the package has nothing to download
            categorical_features_indices=categories,
            device=self.device,
            ignore_pretraining_limits=True,
            inference_precision=torch.float32,  # by default it varies with the processor
            inference_config={"SUBSAMPLE_SAMPLES": None},
        ).fit(x, codes)

    def sites(self) -> list[Site]:
        network = self._specs.model
        if not hasattr(network, "icl_blocks"):  # before version 3
            return [Site(block.per_column_attention_between_cells) for block in network.blocks]
        # In the decoder, queries read the labels of context rows directly.
        decoders = [module for module in network.modules() if type(module).__name__ == "ManyClassDecoder"]
        blocks = [Site(block.icl_attention) for block in network.icl_blocks]
        return blocks + [Site(decoder, queries_only=True) for decoder in decoders]


load = TabPFNAdapter
