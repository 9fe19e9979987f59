"""`hushtab study`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hushtab.cli import auditing, reading
from hushtab.cli.auditing import flag, listed, refuse_flags
from hushtab.cli.flags import expand_flags
from hushtab.errors import require
from hushtab.files import refuse_to_replace_report

_SHARES = "0.05,0.1,0.25,0.5,1"
_STEPS = 100
_LEARNING_RATE = 1e-4


@expand_flags
def study(
    kind: Annotated[
        Literal["grid", "context", "columns", "fine-tuning"], typer.Argument(help="What to vary.")
    ],
    data: reading.Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for study.html and study.json.")],
    model: Annotated[str, typer.Option(help=auditing.MODELS)] = "icl",
    schema: auditing.SchemaFile = None,
    target: auditing.TargetColumn = None,
    classes: reading.Classes = None,
    weights: auditing.WeightsFile = None,
    defences: Annotated[str | None, flag("Studies", "grid: which defences. Default: targeted-kanon.")] = None,
    shares: Annotated[
        str | None, flag("Studies", f"context: shares of the table. Default: {_SHARES}.")
    ] = None,
    columns: Annotated[str | None, flag("Studies", "columns: how many. Default: 1,2,4 and so on.")] = None,
    steps: Annotated[int | None, flag("Studies", f"fine-tuning: steps. Default: {_STEPS}.")] = None,
    learning_rate: Annotated[
        float | None, flag("Studies", f"fine-tuning. Default: {_LEARNING_RATE}.")
    ] = None,
    *,
    protocol: auditing.ProtocolFlags,
    read: reading.ReadingFlags,
) -> None:
    """Repeat an audit over a defence's settings, context sizes or column counts, or around fine-tuning."""
    from hushtab.audit.loading import read_dataset
    from hushtab.audit.studies import sweeps
    from hushtab.audit.targets.backbones import NamedBackbone
    from hushtab.audit.targets.registry import check_model, named_target
    from hushtab.reports.audit import write_study

    own_flags: dict[str, dict[str, object]] = {
        "grid": {"defences": defences},
        "context": {"shares": shares},
        "columns": {"columns": columns},
        "fine-tuning": {"steps": steps, "learning_rate": learning_rate},
    }
    for other in own_flags.keys() - {kind}:
        refuse_flags(f"belongs to the {other} study", **own_flags[other])
    check_model(model, weights=weights)
    refuse_to_replace_report(output, "study", data, schema, weights)
    options = read.options(private=False)
    with protocol.running(output, references=2) as plan:
        table, declared = reading.table_and_schema(data, options, schema, target, classes)
        dataset = read_dataset(table, declared, None, plan)[0].sample(plan.rows, plan.seed)
        if kind == "grid":
            names = listed(defences or "targeted-kanon", str, "--defences")
            report = sweeps.defence_grid(
                dataset, named_target(model, dataset, plan, weights=weights), names, plan
            )
        elif kind == "context":
            sizes = listed(shares or _SHARES, float, "--shares")
            report = sweeps.context_sizes(
                dataset, named_target(model, dataset, plan, weights=weights), sizes, plan
            )
        elif kind == "columns":
            counts = None if columns is None else listed(columns, int, "--columns")
            report = sweeps.column_counts(
                dataset, named_target(model, dataset, plan, weights=weights), counts, plan
            )
        else:
            refuse_flags("does not apply: this study has attacks of its own", attacks=plan.attacks)
            require("torch", "torch")
            from hushtab.audit.studies.fine_tuning import Schedule, fine_tuning

            schedule = Schedule(
                _STEPS if steps is None else steps, _LEARNING_RATE if learning_rate is None else learning_rate
            )
            report = fine_tuning(dataset, NamedBackbone.find(model, weights).load(), schedule, plan)
        write_study(report, output)
    _print_results(report["results"])
    print(f"Report: {output / 'study.html'}")


def _print_results(results: list[dict[str, Any]]) -> None:
    print("max(AUC, 1 - AUC) of each attack:")
    for line in results:
        aucs = ", ".join(
            f"{name} {figures['auc_two_sided']:.3f}" for name, figures in line["attacks"].items()
        )
        print(f"  {line['label']}: {aucs}; accuracy {line['accuracy']:.1%}")
