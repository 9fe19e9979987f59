"""Writes an audit as report.html and report.json, and a study as study.html and study.json."""

import os
from pathlib import Path

from hushtab.audit.exposure import CUT_OFFS, LOW_BELOW_AUC
from hushtab.audit.metrics import Json
from hushtab.reports import audit_charts as charts
from hushtab.reports.page import render_page, write_page_and_json

__all__ = ["write_report"]


def write_report(report: Json, folder: str | os.PathLike[str]) -> None:
    """Write an audit as report.html and report.json, in place of any earlier ones.

    Parameters
    ----------
    report : dict
        An `Audit`'s report, or the content of a report.json.
    folder : path
        It is made if it does not exist.

    Examples
    --------
    >>> import tempfile
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from hushtab.audit import AuditPlan, audit_estimator
    >>> plan = AuditPlan(repeats=1, references=0, compare=False, jobs=1)
    >>> audit = audit_estimator(GaussianNB(), *load_wine(return_X_y=True), plan)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_report(audit.report, folder)
    ...     sorted(os.listdir(folder))
    ['report.html', 'report.json']
    """
    write_page_and_json(Path(folder), "report", report, _audit_page(report))


def write_study(study: Json, folder: Path) -> None:
    attacks = attacks_in(study)
    picture = charts.study(study["results"], attacks)
    write_page_and_json(
        folder, "study", study, render_page("study.html", study=study, attacks=attacks, picture=picture)
    )


def attacks_in(study: Json) -> list[str]:
    return list(dict.fromkeys(name for line in study["results"] for name in line["attacks"]))


def _audit_page(report: Json) -> str:
    models = {"this model": report}
    pictures = {
        "roc": charts.roc_curves(report),
        "distributions": charts.distributions(report, "Scores of members and non-members"),
    }
    if defended := report.get("defended"):
        models["with the defence"] = defended
        pictures["defended"] = charts.distributions(defended, "Scores under the defence")
    if release := report.get("private_release"):
        models[f"private release, epsilon {report['bound']['epsilon']:.3g}"] = release
    if "amia" in report["attacks"]:
        pictures["layers"] = charts.layers(report)
    if len(models) > 1:
        pictures["trade_off"] = charts.trade_off(report, models)
    return render_page(
        "audit.html",
        report=report,
        models=models,
        pictures=pictures,
        cut_offs=CUT_OFFS,
        low_below=LOW_BELOW_AUC,
    )
