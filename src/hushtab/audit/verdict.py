"""From figures to a verdict and a recommendation. The cut-offs are hushtab's own, not a legal standard."""

from hushtab.audit.metrics import Json

# Worst first: the least two-sided AUC, or true-positive rate at 1% false positives, that earns a level.
CUT_OFFS = {"high": (0.7, 0.10), "moderate": (0.55, 0.03)}
LOW_BELOW_AUC = 0.6


def judge(attacks: Json) -> Json:
    """A leak counts if its whole interval is above chance. "Low" must be shown for every attack."""
    sided = {name: figures["two_sided"] for name, figures in attacks.items()}
    aucs = {name: figures["auc_two_sided"] for name, figures in attacks.items()}
    tprs = {name: tpr for name in attacks if (tpr := sided[name]["tpr_at_fpr"]["0.01"]) is not None}
    shown_auc = max((aucs[name] for name in aucs if sided[name]["auc_interval"][0] > 0.5), default=0.5)
    shown_tpr = max(
        (tprs[name] for name in tprs if sided[name]["tpr_at_fpr_interval"]["0.01"][0] > 0.01), default=0
    )
    is_low = all(figures["auc_interval"][1] < LOW_BELOW_AUC for figures in sided.values())
    strongest = max(aucs, key=aucs.__getitem__)
    # Once a leak is certain, a wide interval must not make it look milder than it measured.
    level = _level(shown_auc, shown_tpr) and _level(aucs[strongest], shown_tpr)
    return {
        "level": level or ("low" if is_low else "inconclusive"),
        "attack": strongest,
        "auc": aucs[strongest],
        "auc_interval": sided[strongest]["auc_interval"],
        "tpr_at_1_percent": max(tprs.values(), default=None),
    }


def _level(auc: float, tpr: float) -> str | None:
    return next((level for level, least in CUT_OFFS.items() if auc >= least[0] or tpr >= least[1]), None)


_FINDINGS = {
    "high": "This model gives away who is in its data.",
    "moderate": "This model gives away something about who is in its data.",
    "low": "These attacks learned little about who is in this model's data.",
    "inconclusive": "There are too few rows or repeats to tell how much this model gives away.",
}
_RELEASE = "make a private release (hushtab release), whose guarantee holds against every attacker"


def in_words(report: Json) -> Json:
    """The `finding` and the `recommendation`, for someone who will read nothing else."""
    rows = report["rows"]
    # Sides that the user chose, and that are mostly the same rows, would make any model look safe.
    is_void = report["model"]["source"] != "refitted" and 2 * rows["overlap"] > rows["non_members"]
    if is_void and report["verdict"]["level"] not in CUT_OFFS:
        return {
            "level": "inconclusive",
            "finding": "Most non-members look just like a member, so this audit cannot show a leak.",
            "recommendation": "Treat the model as leaking. Audit it with non-members that it never saw, "
            f"or {_RELEASE}.",
        }
    return {"finding": _FINDINGS[report["verdict"]["level"]], "recommendation": " ".join(_advice(report))}


def _advice(report: Json) -> list[str]:
    level, bound = report["verdict"]["level"], report["bound"]
    if bound["applies"]:
        if bound["exceeded_by"]:
            return [
                "Do not share releases from this installation: an attack did better than should be possible.",
                "Run hushtab verify, and report the fault.",
            ]
        advice = [f"The attacks stayed within what epsilon {bound['epsilon']:g} allows."]
        if level in CUT_OFFS:
            return [*advice, "That is still a measurable leak, so use a smaller epsilon if you can."]
        return [*advice, "Base the decision to share on that guarantee, which the privacy card explains."]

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
        "inconclusive": ["Treat it as leaking.", f"Audit it with more rows or repeats, or {_RELEASE}."],
    }[level]
    if report["model"]["holds_rows"]:
        advice.append("The fitted model contains the rows themselves, so never hand over a copy of it.")
    if "defended" in report:
        advice.append(_on_defence(report["defended"], level))
    return advice


def _on_defence(defended: Json, level_before: str) -> str:
    level = defended["verdict"]["level"]
    if level in CUT_OFFS:
        still = "still " if level == level_before else ""
        return f"With the defence the leak is {still}{level}: do not rely on it."
    if "adaptive" not in defended["attacks"]:
        return "The defence has not faced the adaptive attack, so do not rely on it yet."
    if level == "inconclusive":
        return "This audit is too small to show that the defence works."
    return "The defence held against these attacks, but hardening is no guarantee."
