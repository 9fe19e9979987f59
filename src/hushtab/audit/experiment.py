"""The protocol: fit the targets and the references, observe them, and run the attacks."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hushtab.arrays import Bools, Floats
from hushtab.audit.attacks.registry import ATTACKS, Access, skipped_attacks
from hushtab.audit.dataset import Dataset
from hushtab.audit.evidence import Evidence, Observation
from hushtab.audit.groups import curves_within
from hushtab.audit.observe import Probes, fit_and_observe, observe
from hushtab.audit.protocol import AuditPlan
from hushtab.audit.roc import Roc
from hushtab.audit.splits import Splits, draw_splits, with_poison
from hushtab.audit.targets.interface import Fitted, Target
from hushtab.audit.work import FAILURE, Job, run_jobs
from hushtab.progress import notice, progress

_TARGET, _REFERENCE = 7, 8  # their streams of seeds
_NO_REFERENCES = "no reference model could be fitted"
_NO_ANSWERS = "the model refused their queries"


@dataclass(frozen=True)
class AttackResult:
    """One attack's scores beside the truth, for each repeat."""

    splits: Splits
    scores: list[Floats]
    seconds: float  # of all the work that the attack needs, shared with others or not

    @property
    def members(self) -> list[Bools]:
        return [member[self.splits.attacked] for member in self.splits.targets]

    def curves(self, rows: Bools | None = None) -> list[Roc]:
        """By person, within the dataset's `rows` or for everyone."""
        return curves_within(self.splits, self.scores, rows)


@dataclass(frozen=True)
class Experiment:
    splits: Splits
    evidence: Evidence
    results: dict[str, AttackResult]
    skipped: dict[str, str] = field(default_factory=dict)  # why each attack that applies has no result
    prefitted: tuple[str, ...] = ()  # as in `Target`
    is_bounded: bool = False  # whether a guarantee limits the skipped attacks too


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
    assert plan.person is None or dataset.persons, "the dataset must be read with the plan"
    splits = draw_splits(dataset.y, plan, coin_flips=target.is_private, persons=dataset.person_codes)
    passive = [name for name in attacks if Access.POISONING not in ATTACKS[name].needs]
    evidence = _gather(dataset, target, splits, passive, plan)
    sources = dict.fromkeys(passive, (evidence, splits))
    for name in attacks:
        if name not in passive:
            poisoned = with_poison(splits, dataset.y, dataset.layout.classes, plan.seed)
            sources[name] = _gather(dataset, target, poisoned, [name], plan), poisoned
    return replace(
        _attack_all(sources, evidence, splits, access_to(target, plan)), prefitted=target.prefitted
    )


def attack_fitted(
    dataset: Dataset,
    model: Fitted,
    refit: Target | None,
    splits: Splits,
    attacks: Sequence[str],
    access: Access,
    plan: AuditPlan,
) -> Experiment:
    """Attacks a model that was fitted elsewhere. `refit` makes its references, if it can have any."""
    seen = Observation(**observe(model, dataset, _probes(splits, attacks, plan)))
    evidence = Evidence([], [], np.empty((0, len(splits.pool)), dtype=bool), dataset.y[splits.pool])
    if refit is not None:
        evidence = _gather(dataset, refit, replace(splits, targets=[]), attacks, plan)
    evidence = replace(evidence, targets=[seen])
    experiment = _attack_all(dict.fromkeys(attacks, (evidence, splits)), evidence, splits, access)
    return replace(experiment, prefitted=refit.prefitted if refit else ())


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
        shown = target.seen_by(plan.attacker)
        arguments = shown.fit, dataset, rows, labels, seed, probes, shown.for_persons
        return Job(fit_and_observe, arguments, may_fail=role == _REFERENCE)

    probes = _probes(splits, attacks, plan)
    references = splits.references if _any_needs(attacks, Access.REFERENCES) else []
    jobs = [job(member, _TARGET, number, probes) for number, member in enumerate(splits.targets)]
    probes = replace(probes, label_only=False, keeps_probabilities=False)
    jobs += [job(member, _REFERENCE, number, probes) for number, member in enumerate(references)]
    if target.uses_torch and plan.jobs is None:
        plan = replace(plan, jobs=1)
    label = f"Fitting {len(jobs)} {'defended ' if target.is_defended else ''}{target.name} models"
    with progress(label, len(jobs)) as advance:
        answers = run_jobs(jobs, plan, advance)
    targets, answers = answers[: len(splits.targets)], answers[len(splits.targets) :]
    # A reference is of use only with its complement, which is the other of 2i and 2i + 1.
    kept = [index for index in range(len(answers)) if FAILURE not in answers[index] | answers[index ^ 1]]
    if failures := [answer[FAILURE] for answer in answers if FAILURE in answer]:
        notice(f"{len(failures)} of {len(answers)} reference models failed. {failures[0]}")
    members = np.array(references, dtype=bool).reshape(len(references), len(splits.pool))
    return Evidence(
        [Observation(**answer) for answer in targets],
        [Observation(**answers[index]) for index in kept],
        members[kept][:, splits.attacked],
        dataset.y[np.concatenate([splits.candidates, splits.population])],
    )


def _attack_all(
    sources: dict[str, tuple[Evidence, Splits]], evidence: Evidence, splits: Splits, access: Access
) -> Experiment:
    """Runs each attack whose evidence could be gathered, or Attack-P if there is none."""
    failed = {name: why for name, source in sources.items() if (why := _lacking(name, source[0]))}
    results = {name: _attack(name, *source) for name, source in sources.items() if name not in failed}
    results = results or {"attack-p": _attack("attack-p", evidence, splits)}
    return Experiment(splits, evidence, results, skipped_attacks(results, access) | failed)


def _lacking(name: str, evidence: Evidence) -> str | None:
    if Access.REFERENCES in ATTACKS[name].needs and not evidence.references:
        return _NO_REFERENCES
    if name == "label-only" and any(seen.robustness is None for seen in evidence.targets):
        return _NO_ANSWERS
    return None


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
