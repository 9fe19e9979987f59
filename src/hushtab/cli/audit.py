"""`hushtab audit`."""

from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hushtab.cli import auditing, reading
from hushtab.cli.auditing import flag, refuse_flags
from hushtab.cli.defences import DefenceFlags
from hushtab.cli.flags import expand_flags
from hushtab.errors import InputError
from hushtab.files import refuse_to_replace, refuse_to_replace_report, whole_file

_FILES = "Or a fitted model's file, with --member: a release, or a LightGBM or XGBoost model."
_option = partial(flag, "Private release")


@dataclass(frozen=True)
class _MethodFlags:
    """A release method's options, as in `hushtab release`. TabPATE's --alpha is among the defences' flags."""

    preprocessing: Annotated[Literal["located", "paper"] | None, _option("privtab: how to scale.")] = None
    backbone: Annotated[str | None, _option("tabpate: icl (default), tabicl, tabpfn or tabdpt.")] = None
    queries: Annotated[Literal["range", "marginal", "joint"] | None, _option("tabpate: how to draw.")] = None
    public_queries: Annotated[str | None, _option("tabpate: a public table to label instead.")] = None
    teachers: Annotated[int | None, _option("tabpate: how many teachers.")] = None
    max_queries: Annotated[int | None, _option("tabpate: the most queries asked.")] = None
    max_answers: Annotated[int | None, _option("tabpate: the most queries answered.")] = None


@expand_flags
def audit(
    data: reading.Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for report.html and report.json.")
    ],
    model: Annotated[str | None, typer.Option(help=f"{auditing.MODELS} {_FILES}")] = None,
    schema: auditing.SchemaFile = None,
    target: auditing.TargetColumn = None,
    classes: reading.Classes = None,
    member: Annotated[
        str | None,
        typer.Option(help="Marks the rows that were fitted to: for a model file, or proba_<class> columns."),
    ] = None,
    tune: Annotated[bool, typer.Option("--tune", help="Tune an ordinary model first, in 30 trials.")] = False,
    weights: auditing.WeightsFile = None,
    row_risks: Annotated[
        Path | None, typer.Option(help="Also write each row's risk to this CSV file.")
    ] = None,
    compare: Annotated[bool, flag("Private release", "Set a private release beside the model.")] = True,
    *,
    method: _MethodFlags,
    defence: DefenceFlags,
    protocol: auditing.ProtocolFlags,
    read: reading.ReadingFlags,
) -> None:
    """Measure how much a model gives away about who is in its data. Run it again to resume."""
    from hushtab.audit import audit_predictions, audit_table
    from hushtab.audit.result import ROW_RISKS_MARK
    from hushtab.audit.targets.registry import is_model_file
    from hushtab.methods.registry import METHODS
    from hushtab.reports.audit import write_report
    from hushtab.tables.read.source import open_table

    options = read.options(private=False)
    chosen = {name: value for name, value in asdict(method).items() if value is not None}
    if model in METHODS and defence.alpha is not None:
        chosen["alpha"], defence = defence.alpha, replace(defence, alpha=None)
    hardening = defence.chosen()
    reports = [output / "report.html", output / "report.json"]
    if row_risks and row_risks.resolve() in [path.resolve() for path in reports]:
        raise InputError(f"--row-risks would overwrite {row_risks}. Choose another name.")
    refuse_to_replace_report(output, "report", data, schema, weights, model)
    if row_risks:
        refuse_to_replace(row_risks, data, schema, weights, model, mark=ROW_RISKS_MARK)

    with (
        protocol.running(output, compare=compare) as plan,
        whole_file(row_risks, overwrite=True) if row_risks else nullcontext() as risks_draft,
    ):
        if model is not None:
            if is_model_file(model) and classes is None and schema is None:  # a release has its own schema
                table, declared = open_table(data, options, expect=[*filter(None, (target, member))]), None
            else:
                table, declared = reading.table_and_schema(data, options, schema, target, classes)
            result = audit_table(
                table,
                model=model,
                schema=declared,
                target=None if declared else target,
                plan=plan,
                defence=hardening,
                tune=tune,
                weights=weights,
                options=chosen,
                member=member,
            )
        elif member is not None and target is not None:
            refuse_flags(
                "needs --model", schema=schema, classes=classes, tune=tune, weights=weights, defence=hardening
            )
            refuse_flags("needs --model", **chosen)
            table = open_table(data, options, expect=[target, member])
            result = audit_predictions(table, target=target, member=member, plan=plan)
        else:
            raise InputError("Give either --model, or --member and --target for a table of predictions.")
        write_report(result.report, output)
        if risks_draft:
            result.save_row_risks(risks_draft)
    _print_summary(result.report)
    print(f"Report: {output / 'report.html'}")


def _print_summary(report: dict[str, Any]) -> None:
    from hushtab.audit.verdict import where

    parts = {"Leakage": report, "With the defence": report.get("defended")}
    parts[f"Private release at epsilon {report['bound']['epsilon']:.3g}"] = report.get("private_release")
    said: list[str] = []
    for label, figures in parts.items():
        if figures:
            verdict, utility = figures["verdict"], figures["utility"]
            ranking = "" if utility["auc"] is None else f", AUC {utility['auc']:.3f}"
            print(
                f"{label}: {verdict['level']} (AUC {verdict['auc']:.3f} by {verdict['attack']}"
                f"{where(verdict['group'])}; on new people, accuracy {utility['accuracy']:.1%}{ranking}, "
                f"log loss {utility['log_loss']:.3f})"
            )
            for text in (doubt["text"] for doubt in verdict["doubts"] if doubt["text"] not in said):
                said.append(text)
                print(f"  - {text}")
    print(report["verdict"]["finding"], report["verdict"]["recommendation"])
