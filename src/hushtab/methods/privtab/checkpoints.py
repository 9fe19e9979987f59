"""Finding, reading and writing weights: ours, the authors', or a user's own."""

import hashlib
import io
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
from torch import Tensor

from hushtab.errors import InputError, require
from hushtab.methods.privtab.network import TRANSFORMER, PredictionNetwork, PrivTab, prediction_weights
from hushtab.methods.privtab.sizes import LABEL_WIDTH, Sizes

SHIPPED = Path(__file__).with_name("compact.safetensors")
LONG_CONTEXT_ROWS = 4096
_ROUTED_FILES = ("stage2_short_contexts/weights.pt", "stage2_long_contexts/weights.pt")
_HUB_PREFIX = "hf:"
_LARGEST_FILE = 2**30
_METADATA_KEY, _FORMAT_VERSION = "hushtab.privtab", 1

Weights = str | os.PathLike[str] | None
Network = TypeVar("Network", PrivTab, PredictionNetwork)


@dataclass(frozen=True, eq=False)
class Checkpoint:
    network: PrivTab
    sha256: str  # of the file
    whitened: bool  # whether it was pretrained on hushtab's whitened inputs

    def predictor(self) -> PredictionNetwork:
        return build_predictor(self.network.sizes, prediction_weights(self.network.state_dict()))


@dataclass(frozen=True)
class Checkpoints:
    """One checkpoint for short contexts and one for long ones, which may be the same."""

    short: Checkpoint
    long: Checkpoint

    def for_rows(self, rows: float) -> Checkpoint:
        return self.short if rows < LONG_CONTEXT_ROWS else self.long

    def pinned(self, sha256: str) -> Checkpoint:
        for checkpoint in (self.short, self.long):
            if checkpoint.sha256 == sha256:
                return checkpoint
        raise InputError(
            "This summary was made with another checkpoint, and means nothing to this one. "
            f"Give the weights whose file has SHA-256 {sha256}."
        )


def load_checkpoints(weights: Weights) -> Checkpoints:
    """From a file, a folder laid out like the authors' repository, or hf:OWNER/NAME. None gives ours."""
    found = [read_checkpoint(path) for path in _locate(weights)]
    short, long = found[0], found[-1]
    if (short.network.sizes, short.whitened) != (long.network.sizes, long.whitened):
        raise InputError(
            f"The two checkpoints in {weights} are of different models. Give one of their files."
        )
    return Checkpoints(short, long)


def _locate(weights: Weights) -> list[Path]:
    if weights is None:
        return [SHIPPED]
    if not isinstance(weights, str | os.PathLike):
        raise InputError(f"The weights must be a path or hf:OWNER/NAME, not {type(weights).__name__}.")
    if (name := os.fspath(weights)).startswith(_HUB_PREFIX):
        return _download(name.removeprefix(_HUB_PREFIX).strip("/"))
    path = Path(weights)
    if path.is_file():
        return [path]
    for files in (_ROUTED_FILES, ("weights.pt",)):
        if all((path / file).is_file() for file in files):
            return [path / file for file in files]
    raise InputError(
        f"There are no weights at {path}. Give a checkpoint file, a folder that holds "
        f"{' and '.join(_ROUTED_FILES)}, or a Hugging Face repository as hf:OWNER/NAME."
    )


def _download(name: str) -> list[Path]:
    hub = require("huggingface_hub", "torch")
    repository, _, revision = name.partition("@")
    try:
        return [
            Path(hub.hf_hub_download(repository, file, revision=revision or None)) for file in _ROUTED_FILES
        ]
    except Exception as error:  # the hub's client raises its own errors and its HTTP library's
        raise InputError(
            f"Cannot get {' and '.join(_ROUTED_FILES)} from the Hugging Face repository {repository!r} "
            f"({type(error).__name__}). Check its name, or download it and give the folder."
        ) from error


def read_checkpoint(path: Path) -> Checkpoint:
    content = read_limited(path)  # once, so that the hash is of the bytes that are used
    try:
        weights, whitened = (
            _from_safetensors(content) if content[8:9] == b"{" else (unpickled(content), False)
        )
        latents = weights.get(f"{TRANSFORMER}.latents")
        if not isinstance(latents, Tensor) or latents.ndim != 2:
            raise InputError("It has no latents.")
        network = build(PrivTab, sizes_of(weights, len(latents)), weights)
    except InputError as error:
        raise InputError(
            f"{path} is not a PrivTab checkpoint. {error} "
            "Give the authors' weights.pt, or a file from hushtab pretrain privtab."
        ) from error
    return Checkpoint(network, hashlib.sha256(content).hexdigest(), whitened)


def write_checkpoint(weights: Mapping[str, Tensor], path: Path, *, whitened: bool, recipe: str) -> None:
    facts = json.dumps({"format_version": _FORMAT_VERSION, "whitened": whitened, "recipe": recipe})
    tensors = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in weights.items()}
    path.write_bytes(safetensors.torch.save(tensors, {_METADATA_KEY: facts}))


def _from_safetensors(content: bytes) -> tuple[dict[str, Any], bool]:
    try:
        weights = safetensors.torch.load(content)
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        facts = json.loads((header.get("__metadata__") or {}).get(_METADATA_KEY, "{}"))
        version = facts.get("format_version", _FORMAT_VERSION)
    except (safetensors.SafetensorError, ValueError, AttributeError, KeyError) as error:
        raise InputError("It is damaged.") from error
    if version != _FORMAT_VERSION:
        raise InputError("It needs a later version of hushtab.")
    return weights, facts.get("whitened") is True


def read_limited(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    if path.stat().st_size > _LARGEST_FILE:
        raise InputError(f"{path} is larger than 1 GiB, which no PrivTab file is. Check the path.")
    return path.read_bytes()


def unpickled(content: bytes) -> dict[str, Any]:
    """A `torch.save` dictionary. `weights_only` admits tensors and plain values, and runs no code."""
    try:
        loaded = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError("It is damaged, or holds more than tensors and plain values.") from error
    if not isinstance(loaded, dict):
        raise InputError("It holds no dictionary.")
    return loaded


def sizes_of(weights: Mapping[str, Any], latents: int) -> Sizes:
    first, last = (weights.get(f"encoder.xy_encoder.net.{index}.weight") for index in (0, 4))
    if not (isinstance(first, Tensor) and isinstance(last, Tensor) and first.ndim == last.ndim == 2):
        raise InputError("It has no row encoder.")
    return Sizes(
        features=(first.shape[1] - LABEL_WIDTH) // 2, width=len(last), latents=latents, hidden=len(first)
    )


def shapes_of(kind: type[Network], sizes: Sizes) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in _uninitialised(kind, sizes).state_dict().items()}


def build(kind: type[Network], sizes: Sizes, weights: Mapping[str, Any]) -> Network:
    """A network of exactly these untrusted weights, in single precision."""
    network = _uninitialised(kind, sizes)
    wanted = network.state_dict()
    if odd := sorted(map(str, set(wanted) ^ set(weights))):
        raise InputError(f"Its tensor {odd[0][:100]!r} is absent or unexpected.")
    checked = {name: checked_tensor(name, weights[name], tensor.shape) for name, tensor in wanted.items()}
    network.load_state_dict(checked, assign=True)
    return network.requires_grad_(False)


def build_predictor(sizes: Sizes, weights: Mapping[str, Any]) -> PredictionNetwork:
    """In double precision, so that the machine and the other queries hardly change a prediction."""
    return build(PredictionNetwork, sizes, weights).double()


def checked_tensor(name: str, tensor: object, shape: tuple[int, ...]) -> Tensor:
    plain = isinstance(tensor, Tensor) and tensor.layout == torch.strided and tensor.is_cpu
    if not (plain and isinstance(tensor, Tensor) and tensor.is_floating_point() and tensor.shape == shape):
        raise InputError(f"Its tensor {name!r} is not of real numbers with shape {list(shape)}.")
    single = tensor.detach().float().contiguous()
    if not single.isfinite().all():
        raise InputError(f"Its tensor {name!r} is not finite.")
    return single


def _uninitialised(kind: type[Network], sizes: Sizes) -> Network:
    with torch.device("meta"):
        return kind(sizes)
