"""`hushtab audit`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from hushtab.cli import auditing, reading
from hushtab.cli.auditing import flag, refuse_flags
from hushtab.cli.defences import DefenceFlags
from hushtab.cli.flags import expand_flags
from hushtab.errors import InputError
from hushtab.files import refuse_to_replace, whole_file


@expand_flags
def audit(
    data: reading.Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for report.html and report.json.")
    ],
    model: Annotated[str | None, typer.Option(help=auditing.MODELS)] = None,
    schema: auditing.SchemaFile = None,
    target: auditing.TargetColumn = None,
    classes: reading.Classes = None,
    member: Annotated[
        str | None,
        typer.Option(help="With no model: the membership column of a table of proba_<class> columns."),
    ] = None,
    tune: Annotated[bool, typer.Option("--tune", help="Tune an ordinary model first, in 30 trials.")] = False,
    weights: auditing.WeightsFile = None,
    row_risks: Annotated[
        Path | None, typer.Option(help="Also write each row's risk to this CSV file.")
    ] = None,
    compare: Annotated[bool, flag("Private release", "Set a private release beside the model.")] = True,
    *,
    defence: DefenceFlags,
    protocol: auditing.ProtocolFlags,
    read: reading.ReadingFlags,
) -> None:
    """Measure how much a model gives away about who is in its data. Run it again to resume."""
    from hushtab.audit import audit_predictions, audit_table
    from hushtab.reports.audit import write_report
    from hushtab.tables.read.source import open_table

    options = read.options(private=False)
    hardening = defence.chosen()
    reports = [output / "report.html", output / "report.json"]
    if row_risks and row_risks.resolve() in [path.resolve() for path in reports]:
        raise InputError(f"--row-risks would overwrite {row_risks}. Choose another name.")
    for path in (*reports, *([row_risks] if row_risks else [])):
        refuse_to_replace(
            path, data, schema, weights, writes=(path.suffix,) if path in reports else (".csv",)
        )

    with (
        protocol.running(output, compare=compare) as plan,
        whole_file(row_risks, overwrite=True) if row_risks else nullcontext() as risks_draft,
    ):
        if model is not None and member is None:
            table, declared = reading.table_and_schema(data, options, schema, target, classes)
            result = audit_table(
                table, model=model, schema=declared, plan=plan, defence=hardening, tune=tune, weights=weights
            )
        elif model is None and member is not None and target is not None:
            refuse_flags(
                "needs --model", schema=schema, classes=classes, tune=tune, weights=weights, defence=hardening
            )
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
    parts = {"Leakage": report, "With the defence": report.get("defended")}
    parts[f"Private release at epsilon {report['bound']['epsilon']:g}"] = report.get("private_release")
    for label, figures in parts.items():
        if figures:
            verdict = figures["verdict"]
            print(
                f"{label}: {verdict['level']} (AUC {verdict['auc']:.3f} by {verdict['attack']}; "
                f"accuracy {figures['utility']['accuracy']:.1%})"
            )
    print(report["verdict"]["finding"], report["verdict"]["recommendation"])
