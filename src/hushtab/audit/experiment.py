"""The protocol: fit the targets and the references, observe them, and run the attacks."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hushtab.arrays import Bools, Floats
from hushtab.audit.attacks.registry import ATTACKS, Access
from hushtab.audit.dataset import Dataset
from hushtab.audit.evidence import Evidence, Observation
from hushtab.audit.observe import Probes, fit_and_observe, observe
from hushtab.audit.protocol import AuditPlan
from hushtab.audit.splits import Splits, draw_splits, with_poison
from hushtab.audit.targets.interface import Fitted, Target
from hushtab.audit.work import Job, run_jobs
from hushtab.progress import progress


@dataclass(frozen=True)
class AttackResult:
    """One attack's scores beside the truth, for each repeat."""

    splits: Splits
    scores: list[Floats]
    seconds: float  # of all the work that the attack needs, shared with others or not

    @property
    def members(self) -> list[Bools]:
        return [member[self.splits.attacked] for member in self.splits.targets]


@dataclass(frozen=True)
class Experiment:
    splits: Splits
    evidence: Evidence
    results: dict[str, AttackResult]


def access_to(target: Target, plan: AuditPlan) -> Access:
    access = Access.QUERIES | Access.POISONING
    if plan.references:
        access |= Access.REFERENCES
    if target.has_attention and plan.attacker == "attention":
        access |= Access.ATTENTION
    if target.is_defended:
        access |= Access.DEFENCE
    if target.is_routed:
        access |= Access.ROUTING
    return access


def run_experiment(dataset: Dataset, target: Target, attacks: Sequence[str], plan: AuditPlan) -> Experiment:
    splits = draw_splits(dataset.y, plan, coin_flips=target.is_private)
    passive = [name for name in attacks if Access.POISONING not in ATTACKS[name].needs]
    evidence = _gather(dataset, target, splits, passive, plan)
    results = {name: _attack(name, evidence, splits) for name in passive}
    for name in attacks:
        if name not in passive:
            poisoned = with_poison(splits, dataset.y, dataset.layout.classes, plan.seed)
            results[name] = _attack(name, _gather(dataset, target, poisoned, [name], plan), poisoned)
    return Experiment(splits, evidence, results)


def attack_fitted(
    dataset: Dataset,
    model: Fitted,
    refit: Target | None,
    splits: Splits,
    attacks: Sequence[str],
    plan: AuditPlan,
) -> Experiment:
    """Attacks a model that was fitted elsewhere. `refit` makes its references, if it can have any."""
    seen = Observation(**observe(model, dataset, _probes(splits, attacks, plan)))
    evidence = Evidence([seen], [], np.empty((0, len(dataset)), dtype=bool))
    if refit is not None:
        evidence = replace(
            _gather(dataset, refit, replace(splits, targets=[]), attacks, plan), targets=[seen]
        )
    return Experiment(splits, evidence, {name: _attack(name, evidence, splits) for name in attacks})


def _any_needs(attacks: Sequence[str], access: Access) -> bool:
    return any(access in ATTACKS[name].needs for name in attacks)


def _probes(splits: Splits, attacks: Sequence[str], plan: AuditPlan) -> Probes:
    label_only, nudged = _any_needs(attacks, Access.QUERIES), _any_needs(attacks, Access.DEFENCE)
    indirect = tuple(name for name in attacks if Access.ROUTING in ATTACKS[name].needs)
    return Probes(splits.candidates, splits.population, plan.seed, label_only, nudged, indirect, plan.queries)


def _gather(
    dataset: Dataset, target: Target, splits: Splits, attacks: Sequence[str], plan: AuditPlan
) -> Evidence:
    def job(member: Bools, role: int, number: int, probes: Probes) -> Job:
        rows = np.concatenate([splits.pool[member], splits.poison])
        labels = np.concatenate([dataset.y[splits.pool[member]], splits.poison_labels])
        seed = int(np.random.default_rng([plan.seed, role, number]).integers(2**31))
        return Job(fit_and_observe, (target.seen_by(plan.attacker), dataset, rows, labels, seed, probes))

    probes = _probes(splits, attacks, plan)
    references = splits.references if _any_needs(attacks, Access.REFERENCES) else []
    jobs = [job(member, 7, number, probes) for number, member in enumerate(splits.targets)]
    probes = replace(probes, label_only=False)
    jobs += [job(member, 8, number, probes) for number, member in enumerate(references)]
    if target.uses_torch and plan.jobs is None:
        plan = replace(plan, jobs=1)
    label = f"Fitting {len(jobs)} {'defended ' if target.is_defended else ''}{target.name} models"
    with progress(label, len(jobs)) as advance:
        seen = [Observation(**result) for result in run_jobs(jobs, plan, advance)]
    members = np.array(references, dtype=bool).reshape(len(references), len(splits.pool))
    return Evidence(seen[: len(splits.targets)], seen[len(splits.targets) :], members[:, splits.attacked])


def _attack(name: str, evidence: Evidence, splits: Splits) -> AttackResult:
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
    return AttackResult(splits, scores, float(seconds))
