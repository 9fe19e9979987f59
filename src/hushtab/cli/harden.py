"""`hushtab harden`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hushtab.cli import auditing, reading
from hushtab.cli.auditing import flag, listed, refuse_flags
from hushtab.cli.defences import NAMES
from hushtab.cli.deploy import NamedInputs, deployment
from hushtab.cli.flags import expand_flags
from hushtab.errors import InputError
from hushtab.files import refuse_to_replace_report
from hushtab.progress import notice

_MOST_ROWS = 5000  # unless --rows says otherwise: each defended model answers some 50 queries a row
_MODELS = "The model to serve: forest, lightgbm, mlp, tabnet; icl, tabicl, tabpfn or tabdpt."


@expand_flags
def harden(
    data: reading.Data,
    model: Annotated[str, typer.Option(help=_MODELS)],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for harden.html and harden.json.")
    ],
    schema: auditing.SchemaFile = None,
    target: auditing.TargetColumn = None,
    classes: reading.Classes = None,
    weights: auditing.WeightsFile = None,
    defences: Annotated[str | None, flag("Candidates", f"Default: all that apply, of {NAMES}.")] = None,
    epsilons: Annotated[str, flag("Candidates", "The budgets of the private releases.")] = "0.3,1,3,10",
    accept: Annotated[
        Literal["low", "moderate"], flag("Candidates", "The worst verdict that may be recommended.")
    ] = "low",
    *,
    protocol: auditing.ProtocolFlags,
    read: reading.ReadingFlags,
) -> None:
    """Try defences and private releases on your table, and recommend one. The output is not private."""
    from hushtab.audit import harden as search
    from hushtab.audit.defences.settings import make_defence
    from hushtab.audit.loading import read_dataset
    from hushtab.audit.targets.registry import check_model, named_target
    from hushtab.reports.harden import write_hardening

    refuse_flags("is replaced here by --epsilons", epsilon=protocol.epsilon, mu=protocol.mu)
    refuse_flags("does not apply: a recommendation must face every attack", attacks=protocol.attacks)
    if protocol.references == 0:
        raise InputError("A recommendation must face the attacks that need references. Give 1 pair or more.")
    if data == "-":
        raise InputError("harden needs a file, since the lines that deploy its winner read the table again.")
    check_model(model, weights=weights)
    refuse_to_replace_report(output, "harden", data, schema, weights)
    budgets = listed(epsilons, float, "--epsilons")
    names = None if defences is None else dict.fromkeys(listed(defences, str, "--defences"))
    named = [make_defence(name, {}) for name in names or ()]

    with protocol.running(output, references=2, attacker="probabilities", rows=_MOST_ROWS) as plan:
        table, declared = reading.table_and_schema(data, read.options(private=False), schema, target, classes)
        whole = read_dataset(table, declared, None, plan)[0]
        dataset = whole.sample(plan.rows, plan.seed)
        if len(dataset) < len(whole):
            notice(f"Using {len(dataset):,} of the {len(whole):,} rows. --rows changes that.")
        plain = named_target(model, dataset, plan, weights=weights)
        usual = {each.name: each for each in search.default_defences(plain, len(dataset))}
        chosen = [usual.get(each.name, each) for each in named] or list(usual.values())
        report = search.harden(dataset, plain, chosen, budgets, plan, accept)

        if weights is not None and Path(weights).exists():
            weights = str(Path(weights).absolute())
        paths = Path(data).absolute(), schema and schema.absolute()
        source = NamedInputs(*paths, target, classes, protocol.person, read, model, weights)
        winner = report["recommended"]
        if winner and winner["kind"] == "release" and not declared.is_complete:
            report["advice"].append(
                "The release will spend some of its budget on what the schema leaves out, and these trials "
                "did not. A complete public schema (hushtab schema) avoids that loss of accuracy."
            )
        report |= {"table_rows": len(whole), "deploy": winner and deployment(source, winner, output)}
        write_hardening(report, output)
    _print_summary(report)
    print(f"Report: {output / 'harden.html'}\n{report['notice']}")


def _print_summary(report: dict[str, Any]) -> None:
    lines = [report["baseline"], *report["candidates"]]
    lines += [line["confirmation"] for line in lines if "confirmation" in line]
    width = max(len(line["label"]) for line in lines)
    print(f"{'':<{width}}  Accuracy  Model's AUC  Worst leak")
    for line in lines:
        verdict, utility = line["verdict"], line["utility"]
        auc = "" if utility["auc"] is None else f"{utility['auc']:.3f}"
        print(
            f"{line['label']:<{width}}  {utility['accuracy']:>8.1%}  {auc:>11}  "
            f"{verdict['level']} (AUC {verdict['auc']:.3f} by {verdict['attack']})"
        )
    print("", " ".join(report["advice"]), "", sep="\n")
    if report["deploy"]:
        print(report["deploy"]["text"], end="\n\n")
