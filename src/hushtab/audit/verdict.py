"""From an experiment to a verdict, which is that of the most exposed group, and a recommendation."""

from hushtab.arrays import Floats
from hushtab.audit.blind import blind_scores
from hushtab.audit.dataset import Dataset
from hushtab.audit.doubts import doubt, doubts_about
from hushtab.audit.experiment import Experiment
from hushtab.audit.exposure import CUT_OFFS, exposure
from hushtab.audit.groups import LEAST_IN_GROUP, Group, curves_within, groups_of, side_sizes
from hushtab.audit.metrics import Json, mean_auc

_SEVERITY = {"high": 2, "moderate": 1}
_HEADLINE = ("level", "attack", "auc", "auc_interval", "tpr_at_1_percent", "tpr_at_no_false_alarm")
_BLIND_MARGIN = 0.05  # of AUC: the blind attack may have missed some of the difference between the sides


def judge(dataset: Dataset, experiment: Experiment) -> Json:
    """The `verdict`, and the `groups` that it is drawn from, of which the first is everyone."""
    splits, doubts = experiment.splits, doubts_about(dataset, experiment)
    groups = list(groups_of(dataset, splits))
    sizes = [side_sizes(splits, group.rows) for group in groups]
    measured = [index for index, sides in enumerate(sizes) if not index or min(sides) >= LEAST_IN_GROUP]
    rivals = {index: len(measured) - 1 if index else 0 for index in measured}

    floors: dict[int, float] = {}
    if splits.is_given:
        blind: list[Floats] = [blind_scores(dataset.take(splits.pool), splits.targets[0])]
        rocs = {index: curves_within(splits, blind, groups[index].rows) for index in measured}
        aucs = {index: mean_auc(rocs[index]) for index in measured}
        shown = [i for i in measured if exposure({"blind": rocs[i]}, rivals[i])["level"] in CUT_OFFS]
        if shown := [index for index in shown if aucs[index] > 0.5]:
            floors = {index: max(auc, 0.5) + _BLIND_MARGIN for index, auc in aucs.items()}
            doubts.insert(0, _unlike_sides(groups[shown[0]], aucs[shown[0]]))

    figures = []
    for index, (group, (members, non_members)) in enumerate(zip(groups, sizes, strict=True)):
        line: Json = {"column": group.column, "value": group.value, "level": None}
        if index in rivals:
            curves = {name: result.curves(group.rows) for name, result in experiment.results.items()}
            if curves := {name: found for name, found in curves.items() if found}:
                line |= exposure(curves, rivals[index], floors.get(index))
        figures.append(line | {"members": members, "non_members": non_members})
    return {"verdict": _verdict(figures, doubts), "groups": figures}


def _unlike_sides(group: Group, auc: float) -> Json:
    among = where({"column": group.column, "value": group.value})
    return doubt(
        "unlike-sides",
        f"Members and non-members{among} can be told apart without the model (AUC {auc:.2f}), so only an "
        "attack that clearly beats that is counted. Draw both sides at random from the same rows.",
    )


def _verdict(groups: list[Json], doubts: list[Json]) -> Json:
    everyone = groups[0]
    # By the interval's lower end, so that a small group does not take the headline by luck.
    exposed = sorted(
        (group for group in groups if group["level"] in CUT_OFFS),
        key=lambda group: (-_SEVERITY[group["level"]], -group["auc_interval"][0]),
    )
    worst = exposed[0] if exposed else everyone
    verdict = {key: worst[key] for key in _HEADLINE}
    if not exposed:
        doubts += [
            doubt(
                "suspected-group",
                f"There are signs of a leak{where(group)} (AUC {group['auc']:.2f}), but too few rows or "
                "repeats to be sure. Audit it with more.",
            )
            for group in groups
            if group.get("suspected")
        ]
        if doubts:
            verdict["level"] = "inconclusive"
    named = [{"column": group["column"], "value": group["value"]} for group in exposed]
    return verdict | {"group": named[0] if worst is not everyone else None, "doubts": doubts}


def where(group: Json | None) -> str:
    return f" where {group['column']!r} is {group['value']!r}" if group and group["column"] else ""


_FINDINGS = {
    "high": "This model gives away who is in its data",
    "moderate": "This model gives away something about who is in its data",
    "low": "These attacks learned little about who is in this model's data",
    "inconclusive": "There are too few rows or repeats to tell how much this model gives away",
}
_IN_DOUBT = "This audit cannot tell how much this model gives away"
_MORE = "Audit it with more rows or repeats"
_RELEASE = "make a private release (hushtab release{flags}), whose guarantee holds against every attacker"


def in_words(report: Json) -> Json:
    """The `finding` and the `recommendation`, for someone who will read nothing else."""
    verdict = report["verdict"]
    is_in_doubt = verdict["level"] == "inconclusive" and verdict["doubts"]
    finding = _IN_DOUBT if is_in_doubt else _FINDINGS[verdict["level"]]
    if verdict["group"]:
        finding += f", most of all{where(verdict['group'])}"
    advice = " ".join(_advice(report)).format(flags=" --person" if report["protocol"]["person"] else "")
    return {"finding": f"{finding}.", "recommendation": advice}


def _advice(report: Json) -> list[str]:
    level, bound = report["verdict"]["level"], report["bound"]
    if bound["applies"]:
        if bound["exceeded_by"] and report["model"]["source"] != "refitted":
            return [
                "An attack did better than this release's guarantee allows.",
                "Check that both sides come from one population, and that the release protects people if",
                "they have several rows. If so, do not share it: run hushtab verify, and report the fault.",
            ]
        if bound["exceeded_by"]:
            return [
                "Do not share releases from this installation: an attack did better than should be possible.",
                "Run hushtab verify, and report the fault.",
            ]
        advice = [f"The attacks stayed within what epsilon {bound['epsilon']:.3g} allows."]
        if level in CUT_OFFS:
            return [*advice, "That is still a measurable leak, so use a smaller epsilon if you can."]
        return [*advice, "Base the decision to share on that guarantee, which the privacy card explains."]

    remedy = "Remove the doubts and audit it again" if report["verdict"]["doubts"] else _MORE
    advice = {
        "high": [
            "Do not share it, or let anyone query it who may not see the table itself.",
            f"To hand over a model, {_RELEASE}.",
        ],
        "moderate": ["Treat it as personal data, and limit who can query it.", f"To share it, {_RELEASE}."],
        "low": [
            "That is no guarantee: a better attack may do more.",
            f"Before sharing it widely, {_RELEASE}.",
        ],
        "inconclusive": ["Treat it as leaking.", f"{remedy}, or {_RELEASE}."],
    }[level]
    if report["model"]["holds_rows"]:
        advice.append("The fitted model contains the rows themselves, so never hand over a copy of it.")
    if "defended" in report:
        advice.append(_on_defence(report["defended"], level))
    if (
        "jump" in (served := report.get("defended", report))["attacks"]
        and served["verdict"]["level"] not in CUT_OFFS
    ):
        advice.append(query_warning(report["protocol"]["queries"]))
    return advice


def query_warning(queries: int) -> str:
    return (
        f"The attacks on leave-nearest-out put {queries} queries about each person. More queries find more, "
        "so limit and log each user's queries, and audit with --attack-queries at that limit."
    )


def _on_defence(defended: Json, level_before: str) -> str:
    level = defended["verdict"]["level"]
    if level in CUT_OFFS:
        still = "still " if level == level_before else ""
        return f"With the defence the leak is {still}{level}: do not rely on it."
    if defended["skipped"]:
        return f"The defence has not faced {', '.join(defended['skipped'])}, so do not rely on it yet."
    if level == "inconclusive":
        return "This audit cannot show that the defence works."
    return "The defence held against these attacks, but hardening is no guarantee."
