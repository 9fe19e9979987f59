"""Reasons why an audit that found no leak may have been unable to find one. Each forbids "low"."""

from collections.abc import Iterator

import numpy as np

from hushtab.audit.dataset import Dataset
from hushtab.audit.experiment import Experiment
from hushtab.audit.metrics import Json
from hushtab.audit.overlap import copied_share, identifying_column

# A share s of non-members that were seen hides at most s / 2 of AUC.
MOST_SEEN = 0.05
_BY_PERSON = "If people have several rows, name their ID column with --person (person= in Python)."


def doubt(kind: str, text: str) -> Json:
    return {"kind": kind, "text": text}


def doubts_about(dataset: Dataset, experiment: Experiment) -> list[Json]:
    return [*_seen_non_members(dataset, experiment), *_fitted_parts(experiment), *_skipped(experiment)]


def _seen_non_members(dataset: Dataset, experiment: Experiment) -> Iterator[Json]:
    splits = experiment.splits
    members, others = splits.pool[splits.targets[0]], splits.pool[~splits.targets[0]]
    if splits.shared_persons > MOST_SEEN:
        yield doubt(
            "same-person",
            f"{splits.shared_persons:.0%} of the non-members' rows belong to a person who is also a member. "
            "Split the table by person, and fit the model again.",
        )
    elif dataset.likely_id:
        yield doubt("same-person", f"{dataset.likely_id!r} looks like people's IDs that repeat. {_BY_PERSON}")
    elif not dataset.has_features:
        identities = dataset.identities()
        if np.isin(identities[others], identities[members]).mean() > 0.5:
            yield doubt(
                "copies",
                "Most non-members have the same probabilities and label as a member, so they may be the "
                "same rows. Use non-members that the model never saw.",
            )
    elif (share := copied_share(dataset, members, others)) > MOST_SEEN:
        fix = _BY_PERSON if dataset.persons is None else "Check whether people appear under several IDs."
        yield doubt(
            "copies",
            f"At least {share:.0%} of the non-members are copies or near copies of a member, so the model "
            f"has in effect seen them. {fix} Remove any other repeated rows.",
        )
    elif dataset.persons is None:
        name, share = identifying_column(dataset, members, others)
        if share > MOST_SEEN:
            yield doubt(
                "same-person",
                f"Rows with the same {name!r} look like the same person, and they are on both sides. "
                f"{_BY_PERSON}",
            )


def _fitted_parts(experiment: Experiment) -> Iterator[Json]:
    if experiment.prefitted:
        yield doubt(
            "fitted-beforehand",
            f"Part of the model was fitted beforehand ({', '.join(experiment.prefitted)}), so it may have "
            "seen the non-members, and every reference shares it. Make it an ordinary step of the pipeline.",
        )


def _skipped(experiment: Experiment) -> Iterator[Json]:
    if experiment.is_bounded:
        return
    for reason in dict.fromkeys(experiment.skipped.values()):
        names = [name for name, own in experiment.skipped.items() if own == reason]
        yield doubt("skipped-attacks", f"Attacks that were skipped, as {reason}: {', '.join(names)}.")
