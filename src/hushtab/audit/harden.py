"""Audits a model's defences and some private releases on one table, and recommends one of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from hushtab import __version__
from hushtab.audit.assemble import NOTICE
from hushtab.audit.attacks.registry import choose_attacks
from hushtab.audit.bound import bound_figures
from hushtab.audit.dataset import Dataset
from hushtab.audit.defences.settings import (
    DEFENCES,
    Defence,
    LeaveNearestOut,
    NeighbourKAnonymity,
    parameters_of,
)
from hushtab.audit.experiment import access_to, run_experiment
from hushtab.audit.exposure import CUT_OFFS, LOW_BELOW_AUC
from hushtab.audit.metrics import Json
from hushtab.audit.protocol import AuditPlan
from hushtab.audit.summary import curves_of, summarise
from hushtab.audit.targets.defended import defended_target
from hushtab.audit.targets.interface import Target
from hushtab.audit.targets.releases import release_target
from hushtab.audit.verdict import query_warning
from hushtab.errors import InputError
from hushtab.progress import notice

FORMAT_VERSION = 1
METHOD = "steered"
_TIE = 0.01  # of accuracy or AUC. Within it, a guarantee beats none, and a smaller epsilon a larger.
# Accuracy tells models apart badly if one class has this share, or if the model gains this little on it.
_IMBALANCED, _LEAST_GAIN = 0.75, 0.03
_ROWS_FOR_EACH_NEIGHBOUR = 10  # of the table: k is then at most about a quarter of an audit's context


@dataclass(frozen=True)
class _Candidate:
    label: str
    target: Target
    plan: AuditPlan
    description: Json


def default_defences(plain: Target, rows: int) -> list[Defence]:
    """Each defence that applies to the model, with its default parameters where the table allows."""
    if plain.backbone is None:
        return [LeaveNearestOut()]
    k = max(2, min(NeighbourKAnonymity.k, rows // _ROWS_FOR_EACH_NEIGHBOUR))
    return [NeighbourKAnonymity(k=k) if kind is NeighbourKAnonymity else kind() for kind in DEFENCES.values()]


def harden(
    dataset: Dataset,
    plain: Target,
    defences: Sequence[Defence],
    epsilons: Sequence[float],
    plan: AuditPlan,
    accept: str = "low",
) -> Json:
    """The content of harden.json. `accept` is the worst verdict that may be recommended: low or moderate.

    The best of many candidates was partly lucky, so it must pass again on splits drawn from another seed.
    """
    if plain.is_private:
        raise InputError(f"{plain.name} is a private release already. Name the model that you would serve.")
    candidates = list(_candidates(dataset, plain, defences, epsilons, plan))
    baseline = _audit(dataset, _Candidate("no defence", plain, plan, {"kind": "none"}), accept)
    results, left_out = {}, {}
    for candidate in candidates:
        try:
            results[candidate.label] = _audit(dataset, candidate, accept)
        except InputError as error:
            left_out[candidate.label] = str(error)
            notice(f"{candidate.label} is left out. {error}")

    measure, by_label = _measure(baseline["utility"]), {each.label: each for each in candidates}
    waiting, winner = [line for line in results.values() if line["acceptable"]], None
    while waiting and winner is None:
        best = _best(waiting, measure)
        waiting.remove(best)
        again = by_label[best["label"]]
        again = replace(
            again, label=f"{again.label}, on a fresh split", plan=replace(again.plan, seed=plan.seed + 1)
        )
        best["confirmation"] = _audit(dataset, again, accept)
        winner = best if best["confirmation"]["acceptable"] else None

    report = {
        "format_version": FORMAT_VERSION,
        "hushtab": __version__,
        "notice": NOTICE,
        "model": plain.name,
        "rows": len(dataset),
        "protocol": {
            name: getattr(plan, name)
            for name in ("attacker", "queries", "repeats", "references", "seed", "person", "by")
        },
        "accept": accept,
        "ranked_by": measure,
        "baseline": baseline,
        "candidates": list(results.values()),
        "left_out": left_out,
        "recommended": winner,
    }
    return report | {"advice": list(_advice(report))}


def _candidates(
    dataset: Dataset, plain: Target, defences: Sequence[Defence], epsilons: Sequence[float], plan: AuditPlan
) -> Iterator[_Candidate]:
    for defence in defences:
        description = {"kind": "defence", "name": defence.name, "parameters": parameters_of(defence)}
        yield _Candidate(defence.name, defended_target(plain, defence), plan, description)
    for epsilon in sorted(set(epsilons)):
        budget = replace(plan, epsilon=epsilon, mu=None)
        description = {
            "kind": "release",
            "name": METHOD,
            "parameters": {"epsilon": epsilon, "delta": plan.delta},
        }
        target = release_target(METHOD, dataset.layout, budget)
        yield _Candidate(f"release at epsilon {epsilon:g}", target, budget, description)


def _audit(dataset: Dataset, candidate: _Candidate, accept: str) -> Json:
    notice(f"Auditing: {candidate.label}")
    target, plan = candidate.target, candidate.plan
    experiment = run_experiment(dataset, target, choose_attacks(None, access_to(target, plan)), plan)
    figures = summarise(dataset, experiment)
    line = {
        "label": candidate.label,
        **candidate.description,
        "verdict": figures["verdict"],
        "utility": figures["utility"],
        "beats_base_rate": figures["utility"]["log_loss"] < figures["utility"]["base_rate_log_loss"],
        "attacks": {name: attack["auc_two_sided"] for name, attack in figures["attacks"].items()},
    }
    if target.is_private:
        bound = bound_figures(plan.guarantee.mu, curves_of(experiment))
        line["bound"] = {"auc": bound["auc"], "exceeded_by": bound["exceeded_by"]}
    return line | {"acceptable": is_acceptable(line, accept)}


def is_acceptable(line: Json, accept: str) -> bool:
    """Whether the leak is shown to be no worse than `accept`, by the attacks or else by a guarantee."""
    verdict, bound = line["verdict"], line.get("bound")
    if verdict["level"] not in ("low", "inconclusive", accept) or (bound and bound["exceeded_by"]):
        return False
    ceiling = LOW_BELOW_AUC if accept == "low" else CUT_OFFS["high"][0]
    if verdict["level"] == "low" or (bound and bound["auc"] < ceiling):
        return True
    return accept == "moderate" and not verdict["doubts"] and verdict["auc_interval"][1] < ceiling


def _measure(utility: Json) -> str:
    share = utility["commonest_class_share"]
    is_blunt = share >= _IMBALANCED or utility["accuracy"] - share < _LEAST_GAIN
    return "auc" if is_blunt and utility["auc"] is not None else "accuracy"


def _score(line: Json, measure: str) -> float:
    return float(line["utility"][measure] or 0)


def _best(lines: Sequence[Json], measure: str) -> Json:
    top = max(lines, key=lambda line: _score(line, measure))
    least = _score(top, measure) - _TIE
    releases = [line for line in lines if line["kind"] == "release" and _score(line, measure) >= least]
    return min(releases, key=lambda line: line["parameters"]["epsilon"], default=top)


def _advice(report: Json) -> Iterator[str]:
    """Sentences for someone who will read nothing else."""
    winner, baseline = report["recommended"], report["baseline"]
    if winner is None:
        yield f"Nothing tried is shown to keep the leak {report['accept']}. Do not share the model."
        yield "Try smaller --epsilons, or audit with more rows or repeats."
        yield from _if_moderate(report)
        yield from _doubts([baseline, *report["candidates"]])
        return
    fresh = winner["confirmation"]
    if winner["kind"] == "release":
        yield f"Make a private {winner['label']}, in place of {report['model']}. It can be handed over."
        if fresh["verdict"]["level"] == "inconclusive":
            most = winner["bound"]["auc"]
            yield f"The attacks were inconclusive, but its guarantee allows no AUC over {most:.3f}."
        yield "Choosing epsilon from these results used the raw rows, which that guarantee does not cover."
    else:
        yield f"Serve {report['model']} behind {winner['label']}."
        yield "It holds the rows, so serve only its answers, and never hand it over."
        yield "Hardening is no guarantee: a better attack may do more."
        if "jump" in winner["attacks"]:
            yield query_warning(report["protocol"]["queries"])
    if fresh["verdict"]["level"] == "moderate":
        yield "It still gives away something about who is in the data, so limit who can use it."
    if not fresh["beats_base_rate"]:
        yield "Its probabilities were no better than the classes' shares, so it may be of little use."
    yield from _if_moderate(report)
    if baseline["verdict"]["level"] == "low":
        yield f"These attacks learned little from {report['model']} even with no defence."
    yield from _doubts([fresh])


def _if_moderate(report: Json) -> Iterator[str]:
    """Names a clearly more useful candidate that only a moderate leak ruled out."""
    measure, winner = report["ranked_by"], report["recommended"]
    others = [
        line for line in report["candidates"] if not line["acceptable"] and is_acceptable(line, "moderate")
    ]
    if others and (
        winner is None or _score(_best(others, measure), measure) > _score(winner, measure) + _TIE
    ):
        best = _best(others, measure)
        yield (
            f"If a moderate leak will do, {best['label']} had {best['utility']['accuracy']:.1%} accuracy. "
            "Run this again with --accept moderate to confirm and deploy that."
        )


def _doubts(lines: Sequence[Json]) -> Iterator[str]:
    """One of each kind. A suspected group is left to the candidate's own line."""
    doubts = {doubt["kind"]: doubt["text"] for line in lines for doubt in line["verdict"]["doubts"]}
    yield from (text for kind, text in doubts.items() if kind != "suspected-group")
