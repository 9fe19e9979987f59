"""The content of study.json."""

from collections.abc import Mapping

from hushtab import __version__
from hushtab.audit.assemble import NOTICE
from hushtab.audit.dataset import Dataset
from hushtab.audit.metrics import Json
from hushtab.audit.protocol import AuditPlan

FORMAT_VERSION = 1
_KEPT = ("auc", "auc_sd", "auc_interval", "auc_two_sided", "advantage", "tpr_at_fpr")


def result(label: str, settings: Mapping[str, object], attacks: Json, accuracy: float) -> Json:
    """One line of a study."""
    return {
        "label": label,
        "settings": dict(settings),
        "attacks": {name: {key: figures[key] for key in _KEPT} for name, figures in attacks.items()},
        "accuracy": accuracy,
    }


def study_report(study: str, model: str, dataset: Dataset, plan: AuditPlan, results: list[Json]) -> Json:
    return {
        "format_version": FORMAT_VERSION,
        "hushtab": __version__,
        "notice": NOTICE,
        "study": study,
        "model": model,
        "rows": len(dataset),
        "protocol": {"repeats": plan.repeats, "references": plan.references, "seed": plan.seed},
        "results": results,
    }
