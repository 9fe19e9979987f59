"""Studies that repeat the audit over defences, context sizes or column counts."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from hushtab.audit.attacks.registry import choose_attacks, without_defence
from hushtab.audit.dataset import Dataset
from hushtab.audit.defences.settings import Defence, make_defence, parameters_of
from hushtab.audit.experiment import access_to, run_experiment
from hushtab.audit.metrics import Json
from hushtab.audit.protocol import AuditPlan
from hushtab.audit.splits import LEAST_ROWS
from hushtab.audit.studies.results import result, study_report
from hushtab.audit.summary import flagged_shares, summarise
from hushtab.audit.targets.defended import defended_target
from hushtab.audit.targets.interface import Target
from hushtab.errors import InputError
from hushtab.progress import inform, notice

_K_BY_ALPHA = {"k": (3, 5, 10), "alpha": (0.0, 0.3, 0.5)}
GRIDS: dict[str, Mapping[str, Sequence[float]]] = {
    "targeted-kanon": _K_BY_ALPHA,
    "uniform-kanon": _K_BY_ALPHA,
    "attention-dropout": {"rate": (0.1, 0.3, 0.5)},
    "neighbour-kanon": {"k": (50, 100, 200)},
    "leave-nearest-out": {"noise": (0.0, 2.0, 4.0)},
}
_STUDY_ATTACKS = ("rmia", "attack-p", "amia", "adaptive", "crossover", "jump")


def defence_grid(dataset: Dataset, plain: Target, names: Sequence[str], plan: AuditPlan) -> Json:
    """No defence, then each of the named defences at every setting of its grid."""
    defences = [defence for name in names for defence in _grid(name)]
    targets = [defended_target(plain, defence) for defence in defences]
    attacks = [_attacks(target, plan) for target in targets]
    results = [measure("no defence", {}, dataset, plain, without_defence(attacks[0]), plan)]
    for defence, target, own in zip(defences, targets, attacks, strict=True):
        parameters = parameters_of(defence)
        label = ", ".join([defence.name, *(f"{key} {value:g}" for key, value in parameters.items())])
        if parameters.get("k", 0) >= _context_rows(len(dataset)):
            notice(f"Left out, since the context is too small for it: {label}")
            continue
        results.append(measure(label, {"defence": defence.name, **parameters}, dataset, target, own, plan))
    return study_report("grid", plain.name, dataset, plan, results)


def context_sizes(dataset: Dataset, target: Target, shares: Sequence[float], plan: AuditPlan) -> Json:
    """The audit on nested samples of the table. The non-members shrink with the context."""
    sizes = sorted({round(share * len(dataset)) for share in shares if 0 < share <= 1})
    if not sizes or not all(0 < share <= 1 for share in shares):
        raise InputError("Give shares of the table above 0 and up to 1, such as 0.1,0.5,1.")
    if sizes[0] < LEAST_ROWS <= sizes[-1]:
        notice(f"Shares that leave fewer than {LEAST_ROWS} rows are left out.")
        sizes = [size for size in sizes if size >= LEAST_ROWS]
    attacks, results = _attacks(target, plan), []
    for size in sizes:
        context = _context_rows(size)
        sample = dataset.sample(size, plan.seed)
        results.append(measure(f"{context:,} rows", {"context_rows": context}, sample, target, attacks, plan))
    return study_report("context", target.name, dataset, plan, results)


def column_counts(dataset: Dataset, target: Target, counts: Sequence[int] | None, plan: AuditPlan) -> Json:
    """The audit on nested random sets of columns: by default 1, 2, 4 and so on, then all."""
    columns = dataset.x.shape[1]
    if counts is None:
        counts = [*(2**power for power in range(columns.bit_length())), columns]
    if not counts or not all(1 <= count <= columns for count in counts):
        raise InputError(f"Give column counts from 1 to {columns}, which is how many the table has.")
    order = np.random.default_rng(plan.seed).permutation(columns)
    attacks, results = _attacks(target, plan), []
    for count in sorted(set(counts)):
        narrowed = dataset.take_columns(np.sort(order[:count]))
        label = f"{count} column{'s' if count > 1 else ''}"
        results.append(measure(label, {"columns": count}, narrowed, target, attacks, plan))
    return study_report("columns", target.name, dataset, plan, results)


def measure(
    label: str, settings: Json, dataset: Dataset, target: Target, attacks: Sequence[str], plan: AuditPlan
) -> Json:
    inform(f"Auditing: {label}")
    experiment = run_experiment(dataset, target, attacks, plan)
    figures = summarise(dataset, experiment)
    line = result(label, settings, figures["attacks"], figures["utility"]["accuracy"])
    line["train_accuracy"] = figures["utility"]["train_accuracy"]
    if flagged := flagged_shares(experiment):
        line["flagged"] = flagged
    return line


def _context_rows(rows: int) -> int:
    return rows * 3 // 8  # half of the pool


def _attacks(target: Target, plan: AuditPlan) -> list[str]:
    chosen = choose_attacks(plan.attacks, access_to(target, plan))
    return chosen if plan.attacks else [name for name in chosen if name in _STUDY_ATTACKS]


def _grid(name: str) -> list[Defence]:
    axes = GRIDS.get(name, {})  # an unknown name is refused by make_defence
    return [make_defence(name, dict(zip(axes, point, strict=True))) for point in product(*axes.values())]
