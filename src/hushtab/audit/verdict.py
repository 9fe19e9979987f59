"""From figures to a verdict and a recommendation. The cut-offs are hushtab's own, not a legal standard."""

from hushtab.audit.metrics import Json

# level: the least two-sided AUC, or true-positive rate at 1% false positives, that earns it
CUT_OFFS = {"high": (0.7, 0.10), "moderate": (0.55, 0.03)}
LOW_BELOW_AUC = 0.6


def judge(attacks: Json) -> Json:
    """A figure counts only if its whole interval is above chance, and "low" only if 0.6 is ruled out."""
    by_auc = max(attacks, key=lambda name: attacks[name]["two_sided"]["auc_interval"][0])
    auc = attacks[by_auc]["auc_two_sided"]
    rates = {
        name: (figures["two_sided"]["tpr_at_fpr_interval"]["0.01"][0], tpr)
        for name, figures in attacks.items()
        if (tpr := figures["two_sided"]["tpr_at_fpr"]["0.01"]) is not None
    }
    by_tpr = max(rates, key=rates.__getitem__, default=None)

    auc_low, auc_high = attacks[by_auc]["two_sided"]["auc_interval"]
    level = "low" if auc_high < LOW_BELOW_AUC else "inconclusive"
    for name, (least_auc, least_tpr) in reversed(CUT_OFFS.items()):
        shown_by_auc = any(
            figures["auc_two_sided"] >= least_auc and figures["two_sided"]["auc_interval"][0] > 0.5
            for figures in attacks.values()
        )
        if shown_by_auc or any(tpr >= least_tpr and low > 0.01 for low, tpr in rates.values()):
            level = name
    return {
        "level": level,
        "attack": by_auc,
        "auc": auc,
        "auc_interval": [auc_low, auc_high],
        "tpr_attack": by_tpr,
        "tpr_at_1_percent": None if by_tpr is None else rates[by_tpr][1],
    }


_FINDINGS = {
    "high": "This model gives away who is in its data.",
    "moderate": "This model gives away something about who is in its data.",
    "low": "These attacks learned little about who is in this model's data.",
    "inconclusive": "There are too few rows or repeats to tell how much this model gives away.",
}
_RELEASE = "make a private release (hushtab release), whose guarantee holds against every attacker"


def in_words(report: Json) -> Json:
    """The `finding` and the `recommendation`, for someone who will read nothing else."""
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
