"""Releases changed in ways that their checksum does not catch. A property test and the fuzzer share them."""

import json

import numpy as np
from safetensors.numpy import load, save

from hushtab.errors import InputError
from hushtab.release.file import _digest, read_release
from support.exports import small_release

ODD_ENTRIES = [
    None,
    True,
    0,
    -1,
    2,
    10**30,
    10**400,
    0.5,
    1e308,
    float("nan"),
    float("inf"),
    "",
    "x",
    "\ud800",
]
ODD_ENTRIES += [[], [[]], [0], ["a", "b", "c"], {}, {"a": {}}]
TENSOR_CHANGES = [
    lambda tensor: tensor[..., :0] if tensor.ndim else tensor[None],
    lambda tensor: tensor.ravel()[1:],
    lambda tensor: tensor[None],
    lambda tensor: tensor.T,
    np.flip,
    *(lambda tensor, kind=kind: tensor.astype(kind) for kind in (np.bool_, np.uint8, np.int64, np.float16)),
    *(lambda tensor, value=value: np.full_like(tensor, value) for value in (0, 1, 100)),
    *(
        lambda tensor, value=value: np.full(tensor.shape, value).astype(tensor.dtype)
        for value in (-1, np.nan, 3e38, 1e308)
    ),
]


def _places(entries):
    for key in list(entries) if isinstance(entries, dict) else range(len(entries)):
        yield entries, key
        if isinstance(entries[key], dict | list):
            yield from _places(entries[key])


def mutated_release(changes):
    """Every four bytes of `changes` alter one entry, one tensor or one stored byte."""
    original = small_release()
    header = json.loads(original[8 : 8 + int.from_bytes(original[:8], "little")])
    entries, tensors, flips = json.loads(header["__metadata__"]["hushtab"]), load(original), []
    for kind, high, low, choice in zip(*[iter(changes[:16])] * 4, strict=False):
        place = 256 * high + low
        if kind % 3 == 0:
            places = list(_places(entries))
            parent, key = places[place % len(places)]
            parent[key] = json.loads(json.dumps(ODD_ENTRIES[choice % len(ODD_ENTRIES)]))
            if choice > 230:
                del parent[key]
        elif kind % 3 == 1:
            name = sorted(tensors)[place % len(tensors)]
            with np.errstate(all="ignore"):
                tensors[name] = np.array(
                    TENSOR_CHANGES[choice % len(TENSOR_CHANGES)](tensors[name]), order="C"
                )
            if choice > 230:
                del tensors[name]
        else:
            flips.append((place, choice))
    text = json.dumps(entries)
    stored = bytearray(save(tensors, {"hushtab": text, "sha256": _digest(text, tensors)}))
    for place, choice in flips:
        stored[place % len(stored)] = choice
    return bytes(stored)


def assert_refused_or_usable(content, path):
    path.write_bytes(content)
    try:
        release = read_release(path)
    except InputError:
        return
    x = np.repeat([[np.nan], [0.0]], len(release.schema.columns), axis=1)
    shares = release.model.probabilities(x)
    assert shares.shape == (2, len(release.schema.classes))
    np.testing.assert_allclose(shares.sum(axis=1), 1, rtol=1e-6)
