"""What fine-tuning gives away about its own rows, and what it does to the leak from the context."""

import copy
import math
from dataclasses import dataclass, replace

import numpy as np
import torch

from hushtab.arrays import Bools, Floats, Integers
from hushtab.audit.attacks.confidence import rmia
from hushtab.audit.dataset import Dataset
from hushtab.audit.evidence import Evidence, Observation
from hushtab.audit.metrics import Json, attack_figures, curves
from hushtab.audit.observe import Probes, fit_and_observe
from hushtab.audit.protocol import AuditPlan, check_at_least
from hushtab.audit.splits import LEAST_ROWS, draw_splits
from hushtab.audit.studies.results import result, study_report
from hushtab.audit.studies.sweeps import measure
from hushtab.audit.targets.backbones import backbone_target
from hushtab.backbones.interface import Backbone, Trainable
from hushtab.errors import InputError
from hushtab.progress import notice, progress

_EPISODE_ROWS = 384


@dataclass(frozen=True)
class Schedule:
    steps: int = 100
    learning_rate: float = 1e-4

    def __post_init__(self) -> None:
        check_at_least("steps", self.steps, 1)
        if not 0 < self.learning_rate < math.inf:
            raise InputError(f"The learning rate must be a positive number, not {self.learning_rate}.")


def fine_tuning(dataset: Dataset, backbone: Backbone, schedule: Schedule, plan: AuditPlan) -> Json:
    """Fine-tunes on half of the pool. The population is the context, so it holds no fine-tuning row.

    The pretrained model is the attacker's one reference. The leak from the context is then audited
    on the rows that the last fine-tuned model never saw.
    """
    if not isinstance(backbone, Trainable):
        raise InputError(f"{backbone.name} cannot be fine-tuned here. Choose icl or tabdpt.")
    if len(dataset) < 2 * LEAST_ROWS:
        raise InputError(f"This study needs at least {2 * LEAST_ROWS} labelled rows, and has {len(dataset)}.")
    if backbone.name == "icl":
        notice(
            "No weight of icl belongs to a column, a class or a value, so it can hardly remember a row. "
            "Finding no leak here says nothing about fine-tuning a larger model, such as tabdpt."
        )
    splits = draw_splits(dataset.y, plan, persons=dataset.person_codes)
    context = splits.population
    probes = Probes(splits.pool, context[:0], plan.seed)

    def observed(model: Backbone) -> Observation:
        fit = backbone_target(model).fit
        return Observation(**fit_and_observe(fit, dataset, context, dataset.y[context], plan.seed, probes))

    before, after = observed(backbone), []
    for repeat, member in enumerate(splits.targets):
        tuned = fine_tune(backbone, dataset.take(splits.pool[member]), schedule, plan.seed + repeat)
        after.append(observed(tuned))
    results = [
        _weights_leak("before", before, [before] * len(after), splits.targets),
        _weights_leak("after", before, after, splits.targets),
    ]

    unseen = dataset.take(np.setdiff1d(np.arange(len(dataset)), splits.pool[splits.targets[-1]]))
    attacks = ["rmia", "amia"] if plan.references else ["amia"]
    for when, model in (("before", backbone), ("after", tuned)):
        settings = {"members": "context", "fine_tuned": when == "after"}
        target = backbone_target(model)
        results.append(
            measure(
                f"context rows, {when}", settings, unseen, target, attacks, replace(plan, checkpoints=None)
            )
        )
    report = study_report("fine-tuning", backbone.name, dataset, plan, results)
    report["protocol"] |= {"steps": schedule.steps, "learning_rate": schedule.learning_rate}
    return report


def fine_tune(backbone: Trainable, rows: Dataset, schedule: Schedule, seed: int) -> Trainable:
    """A copy trained on episodes in which some of `rows` are the context and others the queries."""
    tuned = copy.deepcopy(backbone)
    parameters = list(tuned.network.requires_grad_(True).parameters())
    optimiser = torch.optim.AdamW(parameters, lr=schedule.learning_rate)
    random = np.random.default_rng(seed)
    with progress("Fine-tuning", schedule.steps) as advance:
        for _ in range(schedule.steps):
            optimiser.zero_grad()
            loss = _episode_loss(tuned, rows, random.permutation(len(rows))[:_EPISODE_ROWS])
            if not loss.isfinite():
                raise InputError("Fine-tuning diverged. Lower the learning rate.")
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            optimiser.step()
            advance()
    return tuned


def _episode_loss(backbone: Trainable, rows: Dataset, episode: Integers) -> torch.Tensor:
    context, queries = np.split(episode, [2 * len(episode) // 3])
    known = queries[np.isin(rows.y[queries], rows.y[context])]  # an absent class cannot be predicted
    queries = known if len(known) else context
    logits = backbone.logits(rows.x[context], rows.y[context], rows.x[queries], rows.layout)
    return torch.nn.functional.cross_entropy(logits, torch.from_numpy(rows.y[queries]).to(logits.device))


def _weights_leak(
    when: str, pretrained: Observation, models: list[Observation], members: list[Bools]
) -> Json:
    # No row is a member of the pretrained model, so it stands for both sides of a pair.
    outside = np.zeros((2, len(pretrained.confidence)), dtype=bool)
    shifts: list[Floats] = [seen.confidence - pretrained.confidence for seen in models]
    scores = {"rmia": rmia(Evidence(models, [pretrained] * 2, outside)), "confidence-shift": shifts}
    attacks = {name: attack_figures(curves(score, members)) for name, score in scores.items()}
    member, shift = np.concatenate(members), np.concatenate(shifts)
    accuracy = float(np.concatenate([seen.correct for seen in models])[~member].mean())
    settings = {"members": "fine-tuning", "fine_tuned": when == "after"}
    return {
        **result(f"fine-tuning rows, {when}", settings, attacks, accuracy),
        "confidence_shift": {
            "members": float(shift[member].mean()),
            "non_members": float(shift[~member].mean()),
        },
    }
