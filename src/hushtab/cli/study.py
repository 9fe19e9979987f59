"""`hushtab study`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hushtab.cli import auditing, reading
from hushtab.cli.auditing import flag, listed, refuse_flags
from hushtab.cli.flags import expand_flags
from hushtab.errors import InputError, require
from hushtab.files import refuse_to_replace_report

_SHARES = "0.05,0.1,0.25,0.5,1"
_PAPER_MODELS = "tabpfn,real-tabpfn,tabicl,tabdpt"


@expand_flags
def study(
    kind: Annotated[
        Literal["grid", "context", "columns", "fine-tuning", "paper"],
        typer.Argument(help="What to vary. paper reruns the AMIA paper's tables."),
    ],
    data: Annotated[str, typer.Argument(help="The table. For paper, a folder of tables and their schemas.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for study.html and study.json.")],
    model: Annotated[
        str | None, typer.Option(help=f"{auditing.MODELS} Default: icl. For paper, a list: {_PAPER_MODELS}.")
    ] = None,
    schema: auditing.SchemaFile = None,
    target: auditing.TargetColumn = None,
    classes: reading.Classes = None,
    weights: auditing.WeightsFile = None,
    defences: Annotated[str | None, flag("Studies", "grid: which defences. Default: targeted-kanon.")] = None,
    shares: Annotated[
        str | None, flag("Studies", f"context: shares of the table. Default: {_SHARES}.")
    ] = None,
    columns: Annotated[str | None, flag("Studies", "columns: how many. Default: 1,2,4 and so on.")] = None,
    steps: Annotated[int | None, flag("Studies", "fine-tuning: steps. Default: 100.")] = None,
    learning_rate: Annotated[float | None, flag("Studies", "fine-tuning. Default: 0.0001.")] = None,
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

    own_flags: dict[str, dict[str, Any]] = {
        "grid": {"defences": defences},
        "context": {"shares": shares},
        "columns": {"columns": columns},
        "fine-tuning": {"steps": steps, "learning_rate": learning_rate},
    }
    for other in own_flags.keys() - {kind}:
        refuse_flags(f"belongs to the {other} study", **own_flags[other])
    if kind == "paper":
        refuse_flags(
            "does not apply: each table has its schema", schema=schema, target=target, classes=classes
        )
        _paper(Path(data), output, listed(model or _PAPER_MODELS, str, "--model"), weights, protocol)
        return
    model = model or "icl"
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

            given = {name: value for name, value in own_flags[kind].items() if value is not None}
            schedule = Schedule(**given)
            report = fine_tuning(dataset, NamedBackbone.find(model, weights).load(), schedule, plan)
        write_study(report, output)
    _print_results(report["results"])
    print(f"Report: {output / 'study.html'}")


def _paper(
    folder: Path, output: Path, models: list[str], weights: str | None, protocol: auditing.ProtocolFlags
) -> None:
    import numpy as np

    from hushtab.audit.dataset import Dataset
    from hushtab.audit.studies.amia_paper import TABLES, beside_paper, rerun
    from hushtab.bench.tables import SCHEMA_ENDING, read_tables
    from hushtab.reports.audit import write_study
    from hushtab.tables.encode import layout_of

    fixed = {name: vars(protocol)[name] for name in ("attacks", "attacker", "person", "by")}
    refuse_flags("does not apply: this study follows the paper", **fixed)
    names = [name for name in TABLES if (folder / f"{name}{SCHEMA_ENDING}").is_file()]
    if not names:
        raise InputError(
            f"{folder} holds none of the paper's tables: {', '.join(TABLES)}. Give a folder in which each is "
            f"NAME.csv, with NAME{SCHEMA_ENDING} beside it."
        )
    found = read_tables(folder, names)
    for table in found:
        table.schema.require_classes("An audit")
    tables = {
        table.name: Dataset(
            table.x,
            table.y,
            layout_of(table.schema),
            tuple(map(str, table.schema.classes or ())),
            np.arange(len(table.y)),
        )
        for table in found
    }
    with protocol.running(output, references=1) as plan:
        report = rerun(tables, models, weights, plan)
        write_study(report, output)
    print("The raw AUC of each attack, the accuracies, and the share of queries flagged:")
    for line in report["results"]:
        print(f"{line['label']:<52}  here  paper")
        for name, here, paper in beside_paper(line):
            print(f"  {name:<50} {here:.3f}  {'    -' if paper is None else f'{paper:.3f}'}")
    if report["left_out"]:
        print(f"Not run: {', '.join(report['left_out'])}")
    print(f"Report: {output / 'study.html'}")


def _print_results(results: list[dict[str, Any]]) -> None:
    print("max(AUC, 1 - AUC) of each attack:")
    for line in results:
        aucs = ", ".join(
            f"{name} {figures['auc_two_sided']:.3f}" for name, figures in line["attacks"].items()
        )
        print(f"  {line['label']}: {aucs}; accuracy {line['accuracy']:.1%}")
