"""`hushtab bench`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hushtab.cli.auditing import flag, listed
from hushtab.errors import InputError
from hushtab.files import refuse_to_replace_report

_METHODS = (
    "With commas between. For any outcome: steered, steered-no-schema, dp-ebm, or your module:function. "
    "Classes: privtab, tabpate, dp-lr, dp-mlp, opacus-lr, opacus-mlp, opacus-short, logistic, forest, "
    "lightgbm. Numbers and counts: adassp, ridge, poisson, forest. Survival: cox, survival-forest. "
    "Each private peer also comes with -free. By default ridge or cox stands in for logistic."
)
_USUAL_METHODS, _EPSILONS = "steered,logistic", "0.3,1,3,10"


def bench(
    tables: Annotated[Path, typer.Argument(help="A folder of tables, each with its NAME.schema.json.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for results. A run resumes from it.")
    ],
    methods: Annotated[str, typer.Option(help=_METHODS)] = _USUAL_METHODS,
    only: Annotated[str | None, typer.Option(help="Use these tables alone, with commas between.")] = None,
    tabarena: Annotated[
        bool, typer.Option("--tabarena", help="First fetch the PrivTab paper's 33 tables into TABLES.")
    ] = False,
    epsilons: Annotated[str | None, flag("Protocol", f"The budgets. Default: {_EPSILONS}.")] = None,
    mus: Annotated[str | None, flag("Protocol", "The budgets in Gaussian DP, instead of --epsilons.")] = None,
    delta: Annotated[float, flag("Protocol", "The delta of every budget.")] = 1e-5,
    adjacency: Annotated[
        Literal["add-remove", "replace-one"], flag("Protocol", "How neighbouring tables differ.")
    ] = "add-remove",
    splits: Annotated[int, flag("Protocol", "How many 80/20 splits of each table.")] = 3,
    draws: Annotated[int, flag("Protocol", "Fits of a private method on each split, with fresh noise.")] = 1,
    redo: Annotated[str | None, flag("Running", "Discard all stored results of these methods first.")] = None,
    jobs: Annotated[int, flag("Running", "Fits to run at once.")] = 1,
    scheduler: Annotated[
        str | None, flag("Running", "A Dask scheduler's address: fit on its workers.")
    ] = None,
) -> None:
    """Score private methods and their peers on a folder of tables."""
    from hushtab.bench.grid import BenchPlan
    from hushtab.bench.run import run_bench
    from hushtab.bench.scoring import scoring_of
    from hushtab.bench.store import open_store
    from hushtab.bench.summary import summarise
    from hushtab.bench.tabarena import fetch_tabarena
    from hushtab.bench.tables import read_tables
    from hushtab.cluster import joblib_on
    from hushtab.reports.bench import write_bench

    if epsilons is not None and mus is not None:
        raise InputError("Give the budgets once: as --epsilons or as --mus.")
    if jobs < 1:
        raise InputError(f"--jobs must be 1 or more, not {jobs}.")
    if output.exists() and not output.is_dir():
        raise InputError(f"{output} is a file. Give -o the name of a folder.")
    refuse_to_replace_report(output, "report")
    plan = BenchPlan(
        methods=listed(methods, str, "--methods"),
        budgets=listed(_EPSILONS if epsilons is None else epsilons, float, "--epsilons")
        if mus is None
        else listed(mus, float, "--mus"),
        measure="epsilon" if mus is None else "mu",
        delta=delta,
        adjacency=adjacency,
        splits=splits,
        draws=draws,
    )
    chosen = None if only is None else listed(only, str, "--only")
    if tabarena:
        fetch_tabarena(tables, chosen)
    found = read_tables(tables, chosen)
    scoring = scoring_of(*found)
    if methods == _USUAL_METHODS:
        plan = replace(plan, methods=["steered", scoring.linear_peer])
    stale = [] if redo is None else listed(redo, str, "--redo")
    if strangers := [name for name in stale if name not in plan.methods]:
        raise InputError(f"--redo names {strangers[0]!r}, which is not among --methods. Add it there.")
    for table in found:
        plan.check(table)
    with joblib_on(scheduler):
        output.mkdir(parents=True, exist_ok=True)
        with open_store(output / "fits.sqlite", scoring) as store:
            for name in stale:
                store.forget(name)
            report = summarise(plan, found, store, run_bench(plan, found, store, jobs))
    write_bench(report, output)
    _print_results(report)
    print(f"Report: {output / 'report.html'}")


def _print_results(report: dict[str, Any]) -> None:
    from hushtab.reports.bench import ranking

    width = max(20, *map(len, report["methods"]))
    titles = {key: f"  {title:>7}" for key, title in report["scoring"]["measures"].items()}
    for budget in report["protocol"]["budgets"]:
        title = f"{report['protocol']['measure'].capitalize()} {budget:g}"
        print(f"{title:<{width + 2}}{''.join(titles.values())}  seconds  Elo (95% interval)")
        for line in ranking(report, budget):
            scores = "".join(f"{line[key]:{len(heading)}.4f}" for key, heading in titles.items())
            elo = "{rating:.0f} ({low:.0f} to {high:.0f})".format(**line["elo"])
            privacy = report["methods"][line["method"]]["privacy"]
            print(f"  {line['method']:<{width}}{scores}{line['seconds']:9.2f}  {elo:<22}{privacy}")
    for name, method in report["methods"].items():
        for table, reason in method["refused"].items():
            print(f"{name} refused {table}, and scores there as {report['scoring']['if_refused']}. {reason}")
