"""Finding a maker's checkpoint. Their packages are never left to: some download or open a login unasked."""

from pathlib import Path
from typing import NamedTuple

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from hushtab.errors import InputError

HUB, _NAMED_ON_HUB = "hub", "hf:"
_SUFFIXES = (".ckpt", ".safetensors")


class HubFile(NamedTuple):
    repository: str
    file: str


def find_checkpoint(name: str, default: HubFile, weights: str | Path | None) -> Path:
    """The hub is contacted only if `weights` is "hub" or hf:OWNER/NAME/FILE."""
    if weights is None:
        return _cached(name, default)
    if weights == HUB:
        return _download(default)
    if isinstance(weights, str) and weights.startswith(_NAMED_ON_HUB):
        parts = weights.removeprefix(_NAMED_ON_HUB).split("/", 2)
        if len(parts) < 3:
            raise InputError(f"Name a file on the hub in full, as in hf:{default.repository}/{default.file}.")
        return _download(HubFile("/".join(parts[:2]), parts[2]))
    path = Path(weights).absolute()
    if path.is_dir():
        return _in_folder(path, default.file)
    if not path.is_file():
        raise InputError(
            f"There are no {name} weights at {weights}. Give a checkpoint, its folder, or {HUB}."
        )
    return path


def _in_folder(folder: Path, usual_name: str) -> Path:
    if (folder / usual_name).is_file():
        return folder / usual_name
    found = [path for path in folder.iterdir() if path.suffix in _SUFFIXES and path.is_file()]
    if len(found) != 1:
        raise InputError(
            f"{folder} holds {len(found)} checkpoints, and no {usual_name}. Name the file to use."
        )
    return found[0]


def _cached(name: str, wanted: HubFile) -> Path:
    # `hf_hub_download` would contact the hub, even with `local_files_only`.
    path = try_to_load_from_cache(*wanted)
    if not isinstance(path, str):
        raise InputError(
            f"{name} needs its makers' weights. Give a checkpoint with --weights, or --weights {HUB} "
            f"to download {wanted.file} from {wanted.repository} on Hugging Face."
        )
    return Path(path)


def _download(wanted: HubFile) -> Path:
    try:
        return Path(hf_hub_download(*wanted))
    except Exception as error:  # the hub's client raises its own errors and its HTTP library's
        raise InputError(
            f"Cannot get {wanted.file} from the Hugging Face repository {wanted.repository} "
            f"({type(error).__name__}). Download it yourself, and give its path with --weights."
        ) from error
