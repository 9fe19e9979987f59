"""The network as plain arrays: in a weights file, or embedded in a release. Both are untrusted."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from hushtab.backbones.icl.network import Network, Shape
from hushtab.errors import InputError

SHIPPED = Path(__file__).with_name("weights.safetensors")
# Releases embed weights, so this version must compute the same for ever. A new design takes a new number.
VERSION = 1
_LARGEST = {"width": 256, "heads": 16, "ridge_steps": 8, "layers": 16}


def describe_network(network: Network) -> tuple[dict[str, int], dict[str, NDArray[Any]]]:
    """Half precision halves a release, and moves a probability by about a thousandth at most."""
    tensors = {name: value.detach().cpu().half().numpy() for name, value in network.state_dict().items()}
    return {"version": VERSION, **asdict(network.shape)}, tensors


def build_network(config: object, tensors: Mapping[str, NDArray[Any]]) -> Network:
    if (
        not isinstance(config, dict)
        or config.keys() != {"version", *_LARGEST}
        or config["version"] != VERSION
    ):
        raise InputError("These are not icl weights that this version can read. Upgrade hushtab.")
    if not all(type(config[key]) is int and 1 <= config[key] <= most for key, most in _LARGEST.items()):
        raise InputError(f"These icl weights state impossible sizes. The largest allowed are {_LARGEST}.")
    with torch.random.fork_rng(devices=[]):  # leaves the caller's random state alone
        network = Network(Shape(**{key: config[key] for key in _LARGEST}))
    expected = {name: tuple(value.shape) for name, value in network.state_dict().items()}
    if expected != {name: value.shape for name, value in tensors.items()} or not all(
        value.dtype.kind == "f" and np.isfinite(value).all() for value in tensors.values()
    ):
        raise InputError("These icl weights are damaged: a tensor is missing, misshapen or not finite.")
    state = {name: torch.from_numpy(value.astype(np.float32)) for name, value in tensors.items()}
    network.load_state_dict(state, assign=True)
    return network


def write_network(network: Network, path: Path, notes: Mapping[str, str]) -> None:
    config, tensors = describe_network(network)
    save_file(tensors, path, {"icl": json.dumps(config), **notes})


def read_network(path: Path) -> Network:
    try:
        with safe_open(path, "np") as file:
            config, names = json.loads((file.metadata() or {})["icl"]), file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot read icl weights from {path}. Name a file that `hushtab pretrain icl` wrote."
        ) from error
    return build_network(config, tensors)
