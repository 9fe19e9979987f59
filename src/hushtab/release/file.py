"""The release file: safetensors, with a JSON manifest and a checksum in its header. Never a pickle."""

import hashlib
import json
import os
from pathlib import Path

import numpy as np
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from hushtab.arrays import Tensors
from hushtab.errors import InputError
from hushtab.files import Location
from hushtab.methods.registry import find_method
from hushtab.release.manifest import FORMAT_VERSION, Manifest, Release
from hushtab.tables.encode import layout_of


def release_bytes(release: Release) -> bytes:
    tensors = {name: np.asarray(tensor, order="C") for name, tensor in release.model.state()[1].items()}
    entries = release.manifest.model_dump(mode="json")
    for name in ("complete_schema", "declared_schema"):  # as people write them, without empty details
        entries[name] = getattr(release.manifest, name).model_dump(exclude_defaults=True)
    text = json.dumps(entries, allow_nan=False)
    saved = save(tensors, {"hushtab": text, "sha256": _digest(text, tensors)})
    # safetensors writes its metadata in a random order. Sorted, one release always has the same bytes.
    length = int.from_bytes(saved[:8], "little")
    header = json.dumps(json.loads(saved[8 : 8 + length]), sort_keys=True, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    return len(header).to_bytes(8, "little") + header + saved[8 + length :]


def read_release(path: Location, weights: Location | None = None) -> Release:
    """Opens an untrusted file. `weights` may name the third party's weights that it is pinned to."""
    manifest, tensors = _read(path)
    method, layout = find_method(manifest.method), layout_of(manifest.complete_schema)
    try:
        named = None if weights is None else os.fspath(weights)
        model = method.restore(layout, manifest.settings, tensors, named)
    except InputError as error:
        raise InputError(f"Cannot use the release {path}: {str(error).rstrip('.')}.") from error
    return Release(manifest, model, hashlib.sha256(Path(path).read_bytes()).hexdigest())


def release_sha256(release: Release) -> str:
    """Of the file that it came from, which an earlier version may have written; or else of its bytes."""
    return release.file_sha256 or hashlib.sha256(release_bytes(release)).hexdigest()


def read_manifest(path: Location) -> Manifest:
    """Needs none of the method's dependencies."""
    return _read(path)[0]


def _read(path: Location) -> tuple[Manifest, Tensors]:
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}. Give the path of a release, such as model.hush.")
    try:
        with Path(path).open("rb"), safe_open(path, "np") as file:  # the first names a lack of permission
            header, names = file.metadata() or {}, file.keys()
            tensors = {name: file.get_tensor(name) for name in names} if "hushtab" in header else {}
    except (SafetensorError, TypeError, ValueError, AttributeError) as error:  # the last three: an odd dtype
        raise _damaged(path, "it is cut short, or is another kind of file") from error
    text = header.get("hushtab", "")
    try:
        entries = json.loads(text)
        version = entries["format_version"]
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise _damaged(path, "it has no readable manifest") from error
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this hushtab reads up to {FORMAT_VERSION}. "
            "Upgrade hushtab."
        )
    if header.get("sha256") != _digest(text, tensors):
        raise _damaged(path, "its checksum does not match")
    try:
        manifest = Manifest.model_validate(entries)
    except (ValidationError, TypeError) as error:
        raise _damaged(path, "its manifest is not valid") from error
    if not manifest.complete_schema.is_complete:
        raise _damaged(path, "its schema is incomplete")
    return manifest, tensors


def _damaged(path: Location, reason: str) -> InputError:
    return InputError(
        f"{path} is damaged, or not a hushtab release: {reason}. Get a fresh copy from its owner."
    )


def _digest(manifest: str, tensors: Tensors) -> str:
    """Catches damage, not forgery."""
    digest = hashlib.sha256(manifest.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(json.dumps([name, tensor.dtype.name, tensor.shape]).encode() + tensor.tobytes())
    return digest.hexdigest()
