"""The protocol: fit the targets and the references, observe them, and run the attacks."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hushtab.arrays import Bools, Floats
from hushtab.audit.attacks.registry import ATTACKS, Access
from hushtab.audit.dataset import Dataset
from hushtab.audit.design import Design, draw_design, with_planted_rows
from hushtab.audit.evidence import Evidence, Observation
from hushtab.audit.observe import Probes, fit_and_observe, observe
from hushtab.audit.plan import AuditPlan
from hushtab.audit.targets.interface import Fitted, Target
from hushtab.audit.work import Task, run_tasks
from hushtab.progress import progress


@dataclass(frozen=True)
class Outcome:
    """One attack's scores beside the truth, for each repeat."""

    design: Design
    scores: list[Floats]
    seconds: float  # of all the work that the attack needs, shared with others or not

    @property
    def members(self) -> list[Bools]:
        return [member[self.design.attacked] for member in self.design.targets]


@dataclass(frozen=True)
class Experiment:
    design: Design
    evidence: Evidence
    outcomes: dict[str, Outcome]


def access_to(target: Target, plan: AuditPlan) -> Access:
    access = Access.QUERIES | Access.PLANTING
    if plan.references:
        access |= Access.REFERENCES
    if target.has_attention:
        access |= Access.ATTENTION
    if target.is_defended:
        access |= Access.DEFENCE
    return access


def run_experiment(dataset: Dataset, target: Target, attacks: Sequence[str], plan: AuditPlan) -> Experiment:
    design = draw_design(dataset.y, plan, coin_flips=target.is_private)
    passive = [name for name in attacks if Access.PLANTING not in ATTACKS[name].needs]
    evidence = _gather(dataset, target, design, passive, plan)
    outcomes = {name: _attack(name, evidence, design) for name in passive}
    for name in attacks:
        if name not in passive:
            planted = with_planted_rows(design, dataset.y, dataset.layout.classes, plan.seed)
            outcomes[name] = _attack(name, _gather(dataset, target, planted, [name], plan), planted)
    return Experiment(design, evidence, outcomes)


def attack_fitted(
    dataset: Dataset,
    model: Fitted,
    refit: Target | None,
    design: Design,
    attacks: Sequence[str],
    plan: AuditPlan,
) -> Experiment:
    """Attacks a model that was fitted elsewhere. `refit` makes its references, if it can have any."""
    seen = Observation(**observe(model, dataset, _probes(design, attacks, plan)))
    evidence = Evidence([seen], [], np.empty((0, len(dataset)), dtype=bool))
    if refit is not None:
        evidence = replace(
            _gather(dataset, refit, replace(design, targets=[]), attacks, plan), targets=[seen]
        )
    return Experiment(design, evidence, {name: _attack(name, evidence, design) for name in attacks})


def _any_needs(attacks: Sequence[str], access: Access) -> bool:
    return any(access in ATTACKS[name].needs for name in attacks)


def _probes(design: Design, attacks: Sequence[str], plan: AuditPlan) -> Probes:
    label_only, nudged = _any_needs(attacks, Access.QUERIES), _any_needs(attacks, Access.DEFENCE)
    return Probes(design.candidates, design.population, plan.seed, label_only, nudged)


def _gather(
    dataset: Dataset, target: Target, design: Design, attacks: Sequence[str], plan: AuditPlan
) -> Evidence:
    def task(member: Bools, role: int, number: int, probes: Probes) -> Task:
        rows = np.concatenate([design.pool[member], design.planted])
        labels = np.concatenate([dataset.y[design.pool[member]], design.planted_labels])
        seed = int(np.random.default_rng([plan.seed, role, number]).integers(2**31))
        return Task(fit_and_observe, (target.fit, dataset, rows, labels, seed, probes))

    probes = _probes(design, attacks, plan)
    references = design.references if _any_needs(attacks, Access.REFERENCES) else []
    tasks = [task(member, 7, number, probes) for number, member in enumerate(design.targets)]
    probes = replace(probes, label_only=False)
    tasks += [task(member, 8, number, probes) for number, member in enumerate(references)]
    if target.uses_torch and plan.jobs is None:
        plan = replace(plan, jobs=1)
    label = f"Fitting {len(tasks)} {'defended ' if target.is_defended else ''}{target.name} models"
    with progress(label, len(tasks)) as advance:
        seen = [Observation(**result) for result in run_tasks(tasks, plan, advance)]
    members = np.array(references, dtype=bool).reshape(len(references), len(design.pool))
    return Evidence(seen[: len(design.targets)], seen[len(design.targets) :], members[:, design.attacked])


def _attack(name: str, evidence: Evidence, design: Design) -> Outcome:
    attack = ATTACKS[name]
    start = time.perf_counter()
    scores = attack.score(evidence)
    seconds = time.perf_counter() - start
    seconds += sum(seen.query_seconds for seen in evidence.targets)
    if Access.QUERIES in attack.needs:
        seconds += sum(seen.label_only_seconds for seen in evidence.targets)
    if Access.REFERENCES in attack.needs:
        seconds += sum(seen.fit_seconds + seen.query_seconds for seen in evidence.references)
    if Access.DEFENCE in attack.needs:
        seconds += sum(seen.nudged_seconds for seen in evidence.targets + evidence.references)
    return Outcome(design, scores, float(seconds))
