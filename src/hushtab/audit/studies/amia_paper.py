"""The main tables of Carvalho and Cordy (arXiv:2606.26021), rerun beside the figures that they report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hushtab.audit.dataset import Dataset
from hushtab.audit.defences.settings import TargetedKAnonymity
from hushtab.audit.metrics import Json
from hushtab.audit.protocol import AuditPlan
from hushtab.audit.studies.results import study_report
from hushtab.audit.studies.sweeps import measure
from hushtab.audit.targets.backbones import NamedBackbone, backbone_target
from hushtab.audit.targets.registry import named_target
from hushtab.errors import InputError
from hushtab.progress import notice

TABLES = ("locations", "student-dropout", "purchases10")
_LOCATIONS_CLASSES = 10  # the paper's 1,711 rows are as many as the first ten of the original's 30 classes


class _Checkpoint(NamedTuple):
    backbone: str
    repository: str
    file: str
    edits_context: bool  # whether the authors' defence also edits attention among context rows


CHECKPOINTS = {
    "tabpfn": _Checkpoint(
        "tabpfn", "Prior-Labs/tabpfn_2_6", "tabpfn-v2.6-classifier-v2.6_default.ckpt", False
    ),
    "real-tabpfn": _Checkpoint(
        "tabpfn", "Prior-Labs/tabpfn_2_5", "tabpfn-v2.5-classifier-v2.5_real.ckpt", False
    ),
    "tabicl": _Checkpoint("tabicl", "jingang/TabICL", "tabicl-classifier-v2-20260212.ckpt", True),
    "tabdpt": _Checkpoint("tabdpt", "Layer6/TabDPT", "tabdpt1_3.safetensors", True),  # the paper had 1.1
}

_ATTACKS = ("rmia", "lira", "attack-p")
# Those attacks' AUCs from Table 1, then the accuracy on members and on non-members from Table 4.
_PAPER = {
    "locations": {
        "forest": (0.968, 0.739, 0.782, 0.989, 0.760),
        "lightgbm": (0.854, 0.713, 0.841, 1.000, 0.812),
        "tabnet": (0.694, 0.593, 0.683, 0.951, 0.694),
        "mlp": (0.820, 0.698, 0.878, 1.000, 0.818),
        "tabpfn": (0.836, 0.703, 0.712, 0.996, 0.829),
        "real-tabpfn": (0.818, 0.697, 0.700, 0.993, 0.816),
        "tabicl": (0.899, 0.742, 0.814, 0.999, 0.871),
        "tabdpt": (0.902, 0.731, 0.964, 1.000, 0.801),
    },
    "student-dropout": {
        "forest": (0.855, 0.685, 0.618, 0.924, 0.766),
        "lightgbm": (0.746, 0.627, 0.583, 0.922, 0.768),
        "tabnet": (0.636, 0.577, 0.594, 0.882, 0.727),
        "mlp": (0.588, 0.545, 0.560, 0.787, 0.685),
        "tabpfn": (0.716, 0.633, 0.555, 0.862, 0.782),
        "real-tabpfn": (0.710, 0.630, 0.554, 0.861, 0.781),
        "tabicl": (0.867, 0.719, 0.653, 0.943, 0.780),
        "tabdpt": (0.975, 0.753, 0.911, 0.996, 0.773),
    },
}
# The paper plots these. Only the figures that its sections 5.2 and 6.2 state exactly are given.
_AMIA = {("locations", "tabicl"): 0.998, ("locations", "tabdpt"): 1.000}
_FLAGGED = {
    "locations": {"tabpfn": 0.75, "tabicl": 0.53, "tabdpt": 0.50},
    "student-dropout": {"tabpfn": 0.87, "tabicl": 0.57, "tabdpt": 0.50},
}
# Section 7 and Table 2, in the order of the fine-tuning study's lines.
_FINE_TUNING = (
    {"rmia": 0.49},
    {"rmia": 0.57},
    {"rmia": 0.867, "amia": 1.000},
    {"rmia": 0.540, "amia": 0.997},
)


def rerun(tables: Mapping[str, Dataset], models: Sequence[str], weights: str | None, plan: AuditPlan) -> Json:
    """`weights` is "hub", or a folder that holds the makers' files under their own names.

    A model whose weights or package cannot be had is left out with a notice.
    """
    for model in models:
        if model not in _PAPER["locations"]:
            raise InputError(
                f"The paper has no model {model!r}. Choose from: {', '.join(_PAPER['locations'])}."
            )
    backbones, left_out = _backbones([model for model in models if model in CHECKPOINTS], weights)
    datasets = {
        name: _as_in_paper(name, table).sample(plan.rows, plan.seed) for name, table in tables.items()
    }
    results = []
    for name, dataset in datasets.items():
        for model in (model for model in models if model not in left_out):
            if name in _PAPER:
                results += _attacked(name, dataset, model, backbones.get(model), plan)
            elif model == "tabdpt":
                results += _fine_tuned(name, dataset, backbones[model], plan)
    if not results:
        raise InputError("None of the models could be run on these tables. " + " ".join(left_out.values()))
    report = study_report("paper", "the AMIA paper's models", next(iter(datasets.values())), plan, results)
    return report | {"rows": sum(map(len, datasets.values())), "left_out": left_out}


def _backbones(models: Sequence[str], weights: str | None) -> tuple[dict[str, NamedBackbone], dict[str, str]]:
    """Those that load, and why each of the others does not."""
    if models and weights != "hub" and not (weights and Path(weights).is_dir()):
        raise InputError(
            "Give --weights hub to download the makers' weights, or a folder that holds them. Prior Labs "
            "licenses TabPFN's for non-commercial use, and asks you to log in."
        )
    found, left_out = {}, {}
    for model in models:
        name, repository, file, _ = CHECKPOINTS[model]
        source = f"hf:{repository}/{file}" if weights == "hub" else str(Path(str(weights), file))
        backbone = NamedBackbone.find(name, source)
        try:
            backbone.load()
            found[model] = backbone
        except InputError as error:
            left_out[model] = str(error)
            notice(f"{model} is left out. {error}")
    return found, left_out


def _as_in_paper(name: str, dataset: Dataset) -> Dataset:
    if name != "locations" or dataset.layout.classes <= _LOCATIONS_CLASSES:
        return dataset
    kept = dataset.take(np.flatnonzero(dataset.y < _LOCATIONS_CLASSES))
    notice(
        f"Using the first {_LOCATIONS_CLASSES} classes of locations: {len(kept):,} rows. The paper has 1,711."
    )
    layout = replace(dataset.layout, classes=_LOCATIONS_CLASSES)
    return replace(kept, layout=layout, classes=dataset.classes[:_LOCATIONS_CLASSES])


def _attacked(
    name: str, dataset: Dataset, model: str, backbone: NamedBackbone | None, plan: AuditPlan
) -> list[Json]:
    label, settings = f"{name}, {model}", {"table": name, "model": model}
    paper = dict(zip((*_ATTACKS, "train_accuracy", "accuracy"), _PAPER[name][model], strict=True))
    if backbone is None:
        tuned = named_target(model, dataset, plan, tune=True)
        return [measure(label, settings, dataset, tuned, _ATTACKS, plan) | {"paper": paper}]
    if (name, model) in _AMIA:
        paper["amia"] = _AMIA[name, model]
    plain = measure(label, settings, dataset, backbone_target(backbone), (*_ATTACKS, "amia"), plan)
    defence = TargetedKAnonymity(edit_context=CHECKPOINTS[model].edits_context)
    label, settings = f"{label}, {defence.name}", settings | {"defence": defence.name}
    defended = measure(label, settings, dataset, backbone_target(backbone, defence), ("rmia", "amia"), plan)
    flagged = {"flagged": _FLAGGED[name][model]} if model in _FLAGGED[name] else {}
    return [plain | {"paper": paper}, defended | {"paper": flagged}]


def _fine_tuned(name: str, dataset: Dataset, backbone: NamedBackbone, plan: AuditPlan) -> list[Json]:
    from hushtab.audit.studies.fine_tuning import Schedule, fine_tuning

    lines = fine_tuning(dataset, backbone.load(), Schedule(), plan)["results"]
    return [
        line | {"label": f"{name}, tabdpt, {line['label']}", "paper": paper}
        for line, paper in zip(lines, _FINE_TUNING, strict=True)
    ]


def beside_paper(line: Json) -> list[tuple[str, float, float | None]]:
    """Each figure of a line: its name, its value here, and the paper's if it gives one. AUCs are raw."""
    here = {name: figures["auc"] for name, figures in line["attacks"].items()}
    here |= {key: line[key] for key in ("train_accuracy", "accuracy") if key in line}
    if "flagged" in line:
        here["flagged"] = line["flagged"]["share_of_queries"]
    return [(name, value, line["paper"].get(name)) for name, value in here.items()]
