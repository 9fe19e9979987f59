"""Runs the experiments of one audit, and puts their figures together as a report."""

import time
from collections.abc import Mapping
from dataclasses import replace

from hushtab import __version__
from hushtab.audit.attacks.registry import choose_attacks, without_defence
from hushtab.audit.bound import bound_figures
from hushtab.audit.dataset import Dataset
from hushtab.audit.defences.settings import Defence, parameters_of
from hushtab.audit.experiment import Experiment, access_to, run_experiment
from hushtab.audit.metrics import Json
from hushtab.audit.protocol import AuditPlan
from hushtab.audit.result import Audit, audit_of
from hushtab.audit.summary import curves_of, flagged_shares, row_counts, summarise
from hushtab.audit.targets.interface import Target
from hushtab.audit.targets.releases import release_target
from hushtab.audit.verdict import in_words
from hushtab.errors import InputError
from hushtab.privacy.guarantee import Guarantee
from hushtab.progress import notice

FORMAT_VERSION = 1
NOTICE = "Internal evidence, computed from raw rows. It is not a private release: do not publish it."

_COMPARED_METHOD = "steered"
_COMPARED_ATTACKS = ("rmia", "rmia-online", "attack-p")


def audit_target(
    dataset: Dataset, target: Target, plan: AuditPlan, defended: tuple[Defence, Target] | None = None
) -> Audit:
    """Audits a kind of model by fitting it; then its defended form, and a private release for comparison."""
    start = time.perf_counter()
    attacks = choose_attacks(plan.attacks, access_to(defended[1] if defended else target, plan))
    # The defence goes first, so that a bad parameter is refused at once.
    hardened = run_experiment(dataset, defended[1], attacks, plan) if defended else None
    experiment = run_experiment(dataset, target, without_defence(attacks), plan)
    model = describe_model(target.name, "refitted", target.settings, holds_rows=target.has_attention)
    report = base_report(dataset, experiment, model, plan, is_private=target.is_private)
    if defended and hardened:
        report["defended"] = defence_figures(dataset, defended[0], hardened, report["utility"])
    if plan.compare and not target.is_private and (comparison := _private_release(dataset, plan)):
        report["private_release"] = comparison
    return finish(report, start, dataset, experiment, hardened)


def describe_model(
    name: str, source: str, settings: Mapping[str, object], *, holds_rows: bool = False
) -> Json:
    """`source` is "refitted" (by the audit, for each repeat), "fitted" (elsewhere) or "predictions"."""
    return {"name": name, "source": source, "settings": dict(settings), "holds_rows": holds_rows}


def base_report(
    dataset: Dataset,
    experiment: Experiment,
    model: Json,
    plan: AuditPlan,
    *,
    is_private: bool = False,
    guarantee: Guarantee | None = None,
) -> Json:
    """The bound is that of a fitted release's own `guarantee`, or else of the plan's budget."""
    guarantee = guarantee or plan.guarantee
    columns = dataset.x.shape[1] if dataset.has_features else None
    return {
        "format_version": FORMAT_VERSION,
        "hushtab": __version__,
        "notice": NOTICE,
        "model": model,
        "table": {"target": dataset.target, "classes": list(dataset.classes), "columns": columns},
        "rows": row_counts(dataset, experiment.splits),
        "protocol": {
            **_protocol(experiment, plan),
            "person": dataset.persons and dataset.persons.name,
            "by": dataset.by and dataset.by.name,
        },
        **summarise(dataset, experiment),
        "bound": {
            "epsilon": guarantee.epsilon,
            "delta": guarantee.delta,
            "applies": is_private,
            **bound_figures(guarantee.mu, curves_of(experiment)),
        },
    }


def defence_figures(dataset: Dataset, defence: Defence, experiment: Experiment, utility_before: Json) -> Json:
    figures = summarise(dataset, experiment)
    return {
        "name": defence.name,
        "parameters": parameters_of(defence),
        **figures,
        "accuracy_lost": utility_before["accuracy"] - figures["utility"]["accuracy"],
        "flagged": flagged_shares(experiment),
    }


def finish(
    report: Json, start: float, dataset: Dataset, experiment: Experiment, defended: Experiment | None = None
) -> Audit:
    report["verdict"] |= in_words(report)
    report["seconds"] = time.perf_counter() - start
    return audit_of(report, dataset, experiment, defended)


def _protocol(experiment: Experiment, plan: AuditPlan) -> Json:
    return {
        "repeats": len(experiment.splits.targets),
        "references": len(experiment.evidence.references) // 2,
        "seed": int(plan.seed),
        "attacker": plan.attacker,
        "queries": int(plan.queries),
    }


def _private_release(dataset: Dataset, plan: AuditPlan) -> Json | None:
    """A brief audit, since the release's leak is bounded by its guarantee and not by this measurement."""
    brief = replace(plan, repeats=1, references=1)
    try:
        target = release_target(_COMPARED_METHOD, dataset.layout, plan)
        experiment = run_experiment(dataset, target, _COMPARED_ATTACKS, brief)
    except InputError as error:
        notice(f"No private release is shown for comparison. {error}")
        return None
    return {
        "method": _COMPARED_METHOD,
        "protocol": _protocol(experiment, brief),
        **summarise(dataset, replace(experiment, is_bounded=True)),
    }
