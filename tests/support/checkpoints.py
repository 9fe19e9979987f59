"""Tiny random checkpoints that the makers' real packages load. They test plumbing, not accuracy."""

import json

import torch
from safetensors.torch import save_file

TABPFN_ARCHITECTURES = ("tabpfn_v2", "tabpfn_v2_5", "tabpfn_v2_6", "tabpfn_v3", "tabpfn_v3_5")


def tiny_checkpoint(name, folder, seed=0):
    """`name` is tabicl, tabdpt, tabpfn or one of its architectures."""
    path = folder / f"{name}-{seed}.{'safetensors' if name == 'tabdpt' else 'ckpt'}"
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        if name.startswith("tabpfn"):
            _tabpfn(path, "tabpfn_v2" if name == "tabpfn" else name)
        else:
            {"tabicl": _tabicl, "tabdpt": _tabdpt}[name](path)
    return path


def _awake(network):
    """The makers start output projections at zero, where editing the attention would change nothing."""
    for parameter in network.parameters():
        if parameter.ndim > 1 and not parameter.any():
            torch.nn.init.normal_(parameter, std=0.2)
    return network.state_dict()


def _tabicl(path):
    from tabicl._model.tabicl import TabICL

    config = {"embed_dim": 16, "col_num_inds": 4, "col_num_blocks": 1, "row_num_blocks": 1}
    config |= dict.fromkeys(["icl_num_blocks", "row_num_cls", "col_nhead", "row_nhead", "icl_nhead"], 2)
    torch.save({"config": config, "state_dict": _awake(TabICL(**config))}, path)


def _tabpfn(path, architecture):
    from tabpfn.architectures import ARCHITECTURES

    config = {"max_num_classes": 10, "num_buckets": 10, "nlayers": 2}
    if architecture.startswith("tabpfn_v2"):
        config |= {"emsize": 16, "nhead": 2}
    else:
        config |= {"embed_dim": 16, "dist_embed_num_inducing_points": 4}
        config |= dict.fromkeys(["dist_embed_num_blocks", "feat_agg_num_blocks"], 1)
        heads = ["dist_embed_num_heads", "feat_agg_num_heads", "feat_agg_num_cls_tokens", "icl_num_heads"]
        config |= dict.fromkeys(heads, 2)
    maker = ARCHITECTURES[architecture]
    weights = _awake(maker.get_architecture(maker.parse_config(config)[0]))
    torch.save({"architecture_name": architecture, "config": config, "state_dict": weights}, path)


def _tabdpt(path):
    from tabdpt.model import TabDPTModel

    shared = {"nhead": 2, "nlayers": 2, "enc_cell_dim": 8, "y_encoder_dim": 8, "num_col_attn_layers": 0}
    shared |= {"n_thinking_rows": 4, "regression_bin_count": 4}
    shared |= {"regression_bin_min": -1, "regression_bin_max": 1}
    network = TabDPTModel(
        dropout=0, ninp=16, nhid=32, n_out=10, num_features=8, base_len=16, max_len=256, **shared
    )
    model = {"emsize": 16, "ff_dim": 32, "max_num_classes": 10, "max_num_features": 8}
    model |= {"min_eval_context": 16, "max_eval_context": 256, **shared}
    config = {"env": {"device": "cpu"}, "training": {"dropout": 0}, "model": model}
    save_file(_awake(network), path, {"cfg": json.dumps(config)})
