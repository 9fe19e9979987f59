"""An experiment as the aggregates of report.json."""

from collections.abc import Sequence

import numpy as np

from hushtab.arrays import Floats
from hushtab.audit import metrics
from hushtab.audit.attacks.adaptive import escapes
from hushtab.audit.dataset import Dataset
from hushtab.audit.experiment import Experiment
from hushtab.audit.metrics import Json, curves, deviation, mean_auc
from hushtab.audit.roc import Roc
from hushtab.audit.splits import Splits
from hushtab.audit.verdict import judge


def summarise(dataset: Dataset, experiment: Experiment) -> Json:
    """The attacks, the utility and the verdict for one kind of model."""
    attacks = {
        name: {
            **metrics.attack_figures(curves(result.scores, result.members)),
            "seconds": result.seconds,
            "by_class": metrics.class_figures(
                result.scores, result.members, dataset.y[result.splits.candidates], dataset.classes
            ),
            "histogram": metrics.histogram(result.scores, result.members),
        }
        for name, result in experiment.results.items()
    }
    if "amia" in attacks:
        attacks["amia"]["layers"] = _layers(experiment)
    return {"verdict": judge(attacks), "attacks": attacks, "utility": _utility(dataset, experiment)}


def curves_of(experiment: Experiment) -> dict[str, list[Roc]]:
    return {name: curves(result.scores, result.members) for name, result in experiment.results.items()}


def row_counts(dataset: Dataset, splits: Splits) -> Json:
    """Counts that differ between repeats are means."""
    identities = dataset.identities()
    identity, y = identities[splits.pool], dataset.y[splits.pool]
    members = splits.targets
    return {
        "audited": len(dataset),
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
    """Accuracy is on the non-members, and the gap is how much higher it is on the members."""
    y = dataset.y[experiment.splits.pool]
    repeats = list(zip(experiment.evidence.targets, experiment.splits.targets, strict=True))
    test = [float(seen.correct[~member].mean()) for seen, member in repeats]
    train = [float(seen.correct[member].mean()) for seen, member in repeats]
    return {
        "accuracy": _mean(test),
        "accuracy_sd": deviation(test),
        "train_accuracy": _mean(train),
        "gap": _mean(train) - _mean(test),
        "commonest_class_share": float(np.bincount(y).max() / len(y)),
    }


def _layers(experiment: Experiment) -> list[Json]:
    """AMIA's AUC from each layer alone, and from each of its heads."""
    peaks = [seen.peaks for seen in experiment.evidence.targets if seen.peaks is not None]
    layers = np.asarray(experiment.evidence.targets[0].layers)

    def auc(scores: list[Floats]) -> float:
        return mean_auc(curves(scores, experiment.splits.targets))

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
