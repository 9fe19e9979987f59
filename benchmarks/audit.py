"""Reproduce the figures of docs/measurements/audits.md and defences.md, as Markdown rows.

python benchmarks/audit.py MEASUREMENT TABLE.csv.gz [--models A,B] ...     (--help lists them)

The schema is TABLE.schema.json, beside the table. Everything runs in this process.
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hushtab.audit import AuditPlan, audit_table
from hushtab.audit.assemble import audit_target
from hushtab.audit.attacks.registry import ATTACKS as ALL_ATTACKS
from hushtab.audit.dataset import Dataset
from hushtab.audit.defences.settings import Defence, make_defence
from hushtab.audit.experiment import access_to, run_experiment
from hushtab.audit.loading import read_dataset
from hushtab.audit.metrics import Json
from hushtab.audit.studies.sweeps import measure
from hushtab.audit.summary import summarise
from hushtab.audit.targets.defended import defended_target
from hushtab.audit.targets.interface import Target
from hushtab.audit.targets.registry import named_target
from hushtab.audit.targets.sklearn_api import fit_estimator
from hushtab.cli.main import run

ATTACKS = ["rmia", "lira", "attack-p"]
DEFENCES = "targeted-kanon,uniform-kanon,attention-dropout,neighbour-kanon"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def plan_of(given: argparse.Namespace, attacks: list[str] | None) -> AuditPlan:
    return AuditPlan(
        attacks=attacks,
        rows=given.rows,
        queries=given.queries,
        repeats=given.repeats,
        references=given.references,
        jobs=1,
        compare=False,
    )


def report_of(given: argparse.Namespace, model: str, attacks: list[str] | None) -> Json:
    plan = plan_of(given, attacks)
    return audit_table(given.table, schema=given.schema, model=model, tune=given.tune, plan=plan).report


def dataset_of(given: argparse.Namespace) -> Dataset:
    return read_dataset(given.table, given.schema, None)[0].sample(given.rows, 0)


def defence_of(label: str) -> Defence | None:
    """A defence is given as NAME, or as NAME:k=50:alpha=0.3."""
    name, *pairs = label.split(":")
    values = {
        key: (int if key in ("k", "folds") else float)(text) for key, text in (p.split("=") for p in pairs)
    }
    return None if name == "none" else make_defence(name, values)


def attacks(given: argparse.Namespace) -> None:
    row("Model", *ATTACKS, "Accuracy")
    for model in (given.models or "forest,lightgbm,mlp").split(","):
        report = report_of(given, model, ATTACKS)
        aucs = ("{auc:.3f} ± {auc_sd:.3f}".format(**report["attacks"][name]) for name in ATTACKS)
        row(model, *aucs, f"{report['utility']['accuracy']:.1%}")


def time_in_forest(given: argparse.Namespace) -> None:
    """Times the default command, on one job, from the start of the process to the finished page."""
    from sklearn.ensemble import RandomForestClassifier

    inside = 0.0

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: object) -> Any:
            nonlocal inside
            start = time.process_time()
            result = method(*arguments)
            inside += time.process_time() - start
            return result

        return call

    for name in ("fit", "predict_proba"):
        setattr(RandomForestClassifier, name, timed(getattr(RandomForestClassifier, name)))
    imports = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--schema", str(given.schema), "--model", "forest", "--jobs", "1", "-o", folder]
        assert run(["audit", str(given.table), *flags]) == 0
    total = time.process_time()
    print(f"{inside:.1f} of {total:.1f} CPU seconds in the forest: {inside / total:.0%}")
    print(f"Without the {imports:.1f} seconds of first imports: {inside / (total - imports):.0%}")


def bound(given: argparse.Namespace) -> None:
    row("Model", "Strongest attack", "AUC", "TPR at 1% FPR", "Over the bound", "Accuracy")
    for model in (given.models or "forest,steered,privtab,tabpate").split(","):
        report = report_of(given, model, [*ATTACKS, "rmia-online", "lira-online"])
        verdict, ceiling = report["groups"][0], report["bound"]
        sides = [figures["two_sided"] for figures in report["attacks"].values()]
        best = max(sides, key=lambda side: side["tpr_at_fpr"]["0.01"])
        row(
            model,
            verdict["attack"],
            "{:.3f} ({:.3f} to {:.3f})".format(verdict["auc"], *verdict["auc_interval"]),
            "{:.1%} ({:.1%} to {:.1%})".format(
                best["tpr_at_fpr"]["0.01"], *best["tpr_at_fpr_interval"]["0.01"]
            ),
            ", ".join(ceiling["exceeded_by"]) or "none",
            f"{report['utility']['accuracy']:.1%}",
        )
    row("bound", "", f"{ceiling['auc']:.3f}", f"{ceiling['tpr_at_fpr']['0.01']:.1%}", "", "")


def groups(given: argparse.Namespace) -> None:
    row("Model", "Group", "Level", "Strongest attack", "AUC", "TPR at 1% FPR", "TPR at no false alarm")
    for model in (given.models or "lightgbm").split(","):
        for group in report_of(given, model, None)["groups"]:
            figures = (group.get(key) for key in ("auc", "tpr_at_1_percent", "tpr_at_no_false_alarm"))
            shown = ("" if figure is None else f"{figure:.3f}" for figure in figures)
            row(model, group["value"] or "everyone", group["level"], group.get("attack", ""), *shown)


def false_alarms(given: argparse.Namespace) -> None:
    """The verdicts of 100 audits of a model that was fitted to other rows, and learns nothing from these."""
    from sklearn.ensemble import ExtraTreesClassifier

    dataset = read_dataset(given.table, given.schema, None)[0]
    outside, audited = (dataset.take(np.arange(start, len(dataset), 2)) for start in (0, 1))
    forests = [
        fit_estimator(ExtraTreesClassifier(5, min_samples_leaf=5), outside.x, outside.y, outside.layout, seed)
        for seed in range(20)
    ]
    target = Target("unrelated", lambda x, y, layout, seed: forests[seed % len(forests)])
    plans = (replace(plan_of(given, None), seed=seed) for seed in range(100))
    print(Counter(audit_target(audited, target, plan).report["verdict"]["level"] for plan in plans))


def defences(given: argparse.Namespace) -> None:
    """Against an attacker who sees attention."""
    dataset = dataset_of(given)
    plain = named_target(given.models or "leaky-control", dataset, AuditPlan())
    names = ["amia", "rmia", "nudged", "adaptive"]
    row("Defence", "amia, raw", *names, "TPR at 1% FPR", "Accuracy", "Flagged", "CPU seconds")
    for label in given.defences.split(","):
        defence = defence_of(label)
        chosen, start = names if defence else names[:2], time.process_time()
        target = defended_target(plain, defence) if defence else plain
        line = measure(label, {}, dataset, target, chosen, plan_of(given, chosen))
        found, flagged = line["attacks"], line.get("flagged")
        row(
            label,
            f"{found['amia']['auc']:.3f}",
            *(f"{found[name]['auc_two_sided']:.3f}" if name in found else "" for name in names),
            f"{max(figures['tpr_at_fpr']['0.01'] for figures in found.values()):.1%}",
            f"{line['accuracy']:.1%}",
            "{share_of_queries:.0%}, of which {members_among_flagged:.0%} members".format(**flagged)
            if flagged
            else "",
            f"{time.process_time() - start:.0f}",
        )


def served(given: argparse.Namespace) -> None:
    """Against an attacker who sees probabilities only: every attack that applies, `active` included."""
    dataset = dataset_of(given)
    plan = replace(plan_of(given, ATTACKS), attacker="probabilities")
    plain = named_target(given.models or "icl", dataset, plan)
    row("Defence", "Two-sided AUCs", "Verdict", "Accuracy", "Model's AUC", "Log loss", "CPU seconds")
    for label in given.defences.split(","):
        defence, start = defence_of(label), time.process_time()
        target = defended_target(plain, defence) if defence else plain
        names = [name for name, attack in ALL_ATTACKS.items() if attack.needs in access_to(target, plan)]
        names = [name for name in names if given.attacks is None or name in given.attacks.split(",")]
        found = summarise(dataset, run_experiment(dataset, target, names, plan))
        row(
            label,
            ", ".join(f"{name} {figures['auc_two_sided']:.3f}" for name, figures in found["attacks"].items()),
            "{level}, {auc:.3f} in {group}".format(**found["verdict"]),
            *"{accuracy:.1%} {auc:.3f} {log_loss:.3f}".format(**found["utility"]).split(),
            f"{time.process_time() - start:.0f}",
        )


def latency(given: argparse.Namespace) -> None:
    """Predicts 1,000 rows from all the others, as a service would: the median CPU time of 15 calls."""
    dataset = dataset_of(given)
    order = np.random.default_rng(0).permutation(len(dataset))
    queries, context = dataset.x[order[:1000]], dataset.take(order[1000:])
    row("Model", "Context rows", "Undefended, ms", "leave-nearest-out, ms", "Ratio")
    for name in (given.models or "icl").split(","):
        plain = named_target(name, context, AuditPlan())
        models = [
            target.seen_by("probabilities").fit(context.x, context.y, context.layout, 0)
            for target in (plain, defended_target(plain, make_defence("leave-nearest-out", {})))
        ]
        seconds = np.empty((15, 2))
        for call, side in np.ndindex(seconds.shape):
            start = time.process_time()
            models[side](queries)
            seconds[call, side] = time.process_time() - start
        before, after = 1000 * np.median(seconds, axis=0)
        row(name, len(context), f"{before:.0f}", f"{after:.0f}", f"{after / before:.2f}")


def main() -> None:
    measurements = {"attacks": attacks, "time": time_in_forest, "bound": bound, "defences": defences}
    measurements |= {"groups": groups, "false-alarms": false_alarms}
    measurements |= {"served": served, "latency": latency}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurement", choices=measurements)
    parser.add_argument("table", type=Path)
    parser.add_argument("--models")
    parser.add_argument("--defences", default=f"none,{DEFENCES}")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--references", type=int, default=4)
    parser.add_argument("--attacks")
    parser.add_argument("--rows", type=int)
    parser.add_argument("--queries", type=int, default=20)
    parser.add_argument("--tune", action="store_true")
    given = parser.parse_args()
    given.schema = given.table.with_name(f"{given.table.name.partition('.')[0]}.schema.json")
    measurements[given.measurement](given)


if __name__ == "__main__":
    main()
