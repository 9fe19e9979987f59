"""PrivTab checkpoints in the authors' format, with weights from a formula, and small tables to release."""

import json
import zlib
from functools import cache

import numpy as np
import torch

from hushtab.methods.privtab.checkpoints import build
from hushtab.methods.privtab.network import PrivTab
from hushtab.methods.privtab.sizes import Sizes
from hushtab.privacy.curator import Curator
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.rows.sources import LocalRows
from hushtab.tables.layout import Layout, Levels, Range

TINY = Sizes(features=6, width=16, latents=8, hidden=32)
TRANSFORMER = "encoder.transformer_encoder"
WARD_LAYOUT = Layout((Range(0, 120), Levels(3), Range(0, 1000)), classes=2)


def formula(name, *shape):
    """The golden file's u(name, i): numbers in [-1, 1] that any language can reproduce."""
    prime = 2147483647
    t = (zlib.crc32(name.encode()) + 48271 * np.arange(np.prod(shape, dtype=int))) % prime
    return (2 * (t * t % prime * t % prime) / prime - 1).reshape(shape)


def published_shapes(sizes):
    """The keys and shapes of the authors' weights.pt, written out apart from our network."""
    width, hidden = sizes.width, sizes.hidden
    shapes = {"encoder.naive_pad_token": (), "encoder.y_encoder.weight": (11, 10)}
    shapes[f"{TRANSFORMER}.latents"] = (sizes.latents, width)

    def biased(name, *shape):
        shapes[f"{name}.weight"], shapes[f"{name}.bias"] = shape, shape[:1]

    for mlp, first, last in [
        ("encoder.xy_encoder", 2 * sizes.features + 10, width),
        ("decoder.z_decoder", width, 10),
    ]:
        for index, shape in [(0, (hidden, first)), (2, (hidden, hidden)), (4, (last, hidden))]:
            biased(f"{mlp}.net.{index}", *shape)
    for group in ["mhca_ctoq", "mhsa", "mhca_qtot", "post_processing_mhsa", "post_processing_mhca_qtot"]:
        for index in range(2 if group.startswith("post") else 3):
            block = f"{TRANSFORMER}.{group}_layers.{index}"
            shapes |= {f"{block}.attn.to_{name}.weight": (width, width) for name in "qkv"}
            if group != "mhca_ctoq":
                biased(f"{block}.attn.to_out.0", width, width)
            biased(f"{block}.ff_block.0.proj_a", hidden, width)
            biased(f"{block}.ff_block.0.proj_b", hidden, width)
            biased(f"{block}.ff_block.2", width, hidden)
            biased(f"{block}.norm1", width)
            biased(f"{block}.norm2", width)
    return shapes


def _weight(name, shape, salt):
    u = formula(name + salt, *shape)
    if not shape:
        return np.array(0.25)
    if name.endswith(("latents", "y_encoder.weight")):
        return u
    if name.endswith(".bias"):
        return 0.1 * u
    return 1 + 0.2 * u if len(shape) == 1 else u * np.sqrt(3 / shape[1])


@cache
def formula_weights(sizes=TINY, salt=""):
    return {
        name: torch.tensor(_weight(name, shape, salt)).float()
        for name, shape in published_shapes(sizes).items()
    }


def formula_network(sizes=TINY):
    return build(PrivTab, sizes, formula_weights(sizes))


def authors_checkpoint(path, sizes=TINY, salt=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(formula_weights(sizes, salt), path)
    return path


def authors_repository(folder):
    """The files of the short and the long checkpoint, which differ."""
    return [
        authors_checkpoint(folder / f"stage2_{name}_contexts/weights.pt", salt=name)
        for name in ("short", "long")
    ]


def as_given(x, y):
    return x, y


def real_curator(x, y, mu, adjacency="replace-one"):
    return Curator(LocalRows.of_arrays(x, y), Guarantee.request(mu=mu, adjacency=adjacency))


def ward_rows(rows, seed=0):
    """Age and ward raise the risk; the third column is noise, and often missing. Also the true chances."""
    rng = np.random.default_rng(seed)
    age, ward = rng.uniform(18, 90, rows), rng.integers(3, size=rows)
    noise = np.where(rng.random(rows) < 0.3, np.nan, rng.lognormal(2, 1, rows))
    chance = 1 / (1 + np.exp(-(age - 60) / 15 - 1.5 * (ward == 1)))
    return np.column_stack([age, ward, noise]), (rng.random(rows) < chance).astype(np.int64), chance


def write_wards(folder, x, y):
    """Rows from `ward_rows` as a CSV file, and its schema."""
    wards, outcomes = ["north", "south", "east"], ["no", "yes"]
    lines = [
        f"{age:.1f},{wards[int(ward)]},{'' if np.isnan(dose) else round(dose, 1)},{outcomes[label]}\n"
        for (age, ward, dose), label in zip(x, y, strict=True)
    ]
    columns = {
        "age": {"type": "number", "min": 0, "max": 120},
        "ward": {"type": "category", "values": wards},
        "dose": {"type": "number", "min": 0, "max": 1000},
    }
    (folder / "wards.csv").write_text("age,ward,dose,outcome\n" + "".join(lines))
    (folder / "wards.json").write_text(
        json.dumps({"target": "outcome", "classes": outcomes, "columns": columns})
    )
    return folder / "wards.csv", folder / "wards.json"
