"""An experiment as the aggregates of report.json."""

from collections.abc import Sequence

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.audit import metrics
from hushtab.audit.attacks.adaptive import escapes
from hushtab.audit.dataset import Dataset
from hushtab.audit.experiment import Experiment
from hushtab.audit.groups import curves_within, scores_within
from hushtab.audit.metrics import Json, deviation, mean_auc
from hushtab.audit.roc import Roc
from hushtab.audit.splits import Splits
from hushtab.audit.verdict import judge

_LEAST_PROBABILITY = 1e-7  # so that one confident mistake does not make the log loss infinite


def summarise(dataset: Dataset, experiment: Experiment) -> Json:
    """The attacks, the utility and the verdict for one kind of model."""
    attacks = {
        name: {
            **metrics.attack_figures(result.curves()),
            "seconds": result.seconds,
            "by_class": {
                label: metrics.class_figures(result.curves(dataset.y == code))
                for code, label in enumerate(dataset.classes)
            },
            "histogram": metrics.histogram(*scores_within(result.splits, result.scores)),
        }
        for name, result in experiment.results.items()
    }
    if "amia" in attacks:
        attacks["amia"]["layers"] = _layers(experiment)
    return {
        **judge(dataset, experiment),
        "attacks": attacks,
        "skipped": experiment.skipped,
        "utility": _utility(dataset, experiment),
    }


def curves_of(experiment: Experiment) -> dict[str, list[Roc]]:
    return {name: result.curves() for name, result in experiment.results.items()}


def row_counts(dataset: Dataset, splits: Splits) -> Json:
    """Counts that differ between repeats are means."""
    identities = dataset.identities()
    identity, y = identities[splits.pool], dataset.y[splits.pool]
    members = splits.targets
    return {
        "audited": len(dataset),
        "persons": None if dataset.persons is None else len(np.unique(dataset.persons.codes)),
        "same_person": len(dataset) - len(splits.pool) - len(splits.population),
        "unlabelled": dataset.unlabelled,
        "population": len(splits.population),
        "members": _mean([member.sum() for member in members]),
        "non_members": _mean([(~member).sum() for member in members]),
        "duplicates": len(dataset) - len(np.unique(identities)),
        "overlap": _mean([np.isin(identity[~member], identity[member]).sum() for member in members]),
        "unseen_class": _mean([np.isin(y[~member], y[member], invert=True).sum() for member in members]),
    }


def flagged_shares(experiment: Experiment) -> Json | None:
    """Whom a targeted defence stepped in for, or None if the defence treats all queries alike."""
    targets = experiment.evidence.targets
    flags = [seen.flagged for seen in targets if seen.flagged is not None]
    if not flags:
        return None
    flagged, member = np.concatenate(flags), np.concatenate(experiment.splits.targets)
    escaped = None
    if targets[0].signals is not None:
        escaped = float(np.concatenate([escapes(seen) for seen in targets])[member].mean())
    return {
        "share_of_queries": float(flagged.mean()),
        "members_among_flagged": float(member[flagged].mean()) if flagged.any() else None,
        "members_escaping_by_nudge": escaped,
    }


def _utility(dataset: Dataset, experiment: Experiment) -> Json:
    """All is measured on the non-members. The gap is how much higher the accuracy is on the members."""
    y = dataset.y[experiment.splits.pool]
    repeats = list(zip(experiment.evidence.targets, experiment.splits.targets, strict=True))
    test = [float(seen.correct[~member].mean()) for seen, member in repeats]
    train = [float(seen.correct[member].mean()) for seen, member in repeats]
    unseen = [(seen.probabilities[~m], y[~m]) for seen, m in repeats if seen.probabilities is not None]
    aucs = [auc for side in unseen if (auc := macro_auc(*side)) is not None]
    shares = np.bincount(y) / len(y)
    return {
        "auc": _mean(aucs) if aucs else None,
        "log_loss": _mean([_log_loss(given[np.arange(len(given)), labels]) for given, labels in unseen]),
        "base_rate_log_loss": _mean([_log_loss(shares[labels]) for _, labels in unseen]),
        "accuracy": _mean(test),
        "accuracy_sd": deviation(test),
        "train_accuracy": _mean(train),
        "gap": _mean(train) - _mean(test),
        "commonest_class_share": float(shares.max()),
    }


def macro_auc(probabilities: Floats, y: Integers) -> float | None:
    """The mean AUC of each class against the rest, or None if the rows are of one class."""
    present = np.unique(y)
    return mean_auc([Roc.of(probabilities[:, c], y == c) for c in present]) if len(present) > 1 else None


def _log_loss(confidence: Floats) -> float:
    return float(-np.log(confidence.clip(min=_LEAST_PROBABILITY)).mean())


def _layers(experiment: Experiment) -> list[Json]:
    """AMIA's AUC from each layer alone, and from each of its heads."""
    peaks = [seen.peaks for seen in experiment.evidence.targets if seen.peaks is not None]
    layers = np.asarray(experiment.evidence.targets[0].layers)

    def auc(scores: list[Floats]) -> float:
        return mean_auc(curves_within(experiment.splits, scores))

    return [
        {
            "layer": layer,
            "auc": auc([peak[:, layers == layer].mean(axis=1) for peak in peaks]),
            "heads": [auc([peak[:, head] for peak in peaks]) for head in np.flatnonzero(layers == layer)],
        }
        for layer in np.unique(layers).tolist()
    ]


def _mean(values: Sequence[float]) -> float:
    return float(np.mean(values))
