"""How near `describe` comes to a table's own figures, and how often its 95% intervals hold them.

    python benchmarks/describe.py FOLDER... [--rows 5000] [--columns 15] [--epsilon 1] [--runs 5] [--by]

A folder holds NAME.csv.gz and NAME.schema.json. Each table that is large enough is sampled afresh for each
run, and described with its schema and with none. A figure that is lost counts as the middle of its interval.
"""

import argparse
import logging
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from hushtab import Schema
from hushtab.access import PrivacyTerms
from hushtab.analysis.describing.build import make_summary
from hushtab.analysis.describing.figures import QUARTILES
from hushtab.tables.levels import level_codes
from hushtab.tables.read.source import open_table

KINDS = {"share": "share", "other_share": "share", "missing_share": "missing", "mean": "mean"}
KINDS |= dict.fromkeys(QUARTILES, "quartile") | {"survival": "survival"}


def kaplan_meier(times, events, at):
    seen, deaths = np.unique(times[events & (times <= at)], return_counts=True)
    return np.prod(1 - deaths / (len(times) - np.searchsorted(np.sort(times), seen)))


def scores(summary, frame, schema):
    """Yields each figure's kind, its error, whether it is covered, and whether it is lost."""
    (cells,) = open_table(frame).chunks(list(frame))
    levels, event = defaultdict(list), schema.outcome and schema.outcome.event
    for figure in summary.figures:
        if figure.statistic == "share" and figure.group is None:
            levels[figure.column].append(figure.level)
    codes = {name: level_codes(cells, name, levels[name], 1) for name in frame if name != event}
    groups = {None: np.ones(len(frame), bool)}
    if summary.by:
        by = level_codes(cells, summary.by, summary.groups)
        groups |= {name: by == code for code, name in enumerate(summary.groups)}
    for figure in summary.figures:
        name, rows, kind = figure.column, groups[figure.group], KINDS.get(figure.statistic)
        if kind is None or name == event or summary.columns[name].type == "date" or not rows.any():
            continue
        value, numbers = figure.value, cells.numbers(name)[rows]
        value = (figure.low + figure.high) / 2 if value is None else value
        present = numbers[~np.isnan(numbers)]
        if kind == "survival":
            truth = kaplan_meier(numbers, cells.numbers(event)[rows] == 1, figure.time)
        elif kind == "share":
            code = len(levels[name]) if figure.level is None else levels[name].index(figure.level)
            truth = np.mean(codes[name][rows] == code)
        elif kind == "missing":
            truth = np.mean(codes[name][rows] < 0)
        elif not len(present):
            continue
        elif kind == "mean":
            truth = present.mean()  # of the raw values, not the clipped ones
        else:
            truth = np.quantile(present, rank := QUARTILES[figure.statistic], method="inverted_cdf")
        error = abs(value - truth)
        if kind == "quartile":  # tied values hold all the ranks from the first to the last of them
            error = max(np.mean(present < value) - rank, rank - np.mean(present <= value), 0)
        if kind == "mean":
            error /= present.std() or np.nan
        yield kind, 100 * error, figure.low <= truth <= figure.high, figure.value is None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--rows", type=int, default=5000)
    parser.add_argument("--columns", type=int, default=15, help="At most, with the outcome's")
    parser.add_argument("--epsilon", type=float, default=1)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--by", action="store_true", help="Group by the classes")
    parser.add_argument("--tables", action="store_true", help="Show each table too")
    given, records, start = parser.parse_args(), [], time.process_time()
    logging.disable(logging.WARNING)
    for path in sorted(path for folder in given.folders for path in folder.glob("*.csv.gz")):
        name = path.name.removesuffix(".csv.gz")
        whole = pd.read_csv(path, dtype=str, keep_default_na=False)
        full = Schema.load(path.with_name(f"{name}.schema.json"))
        if len(whole) < given.rows or (given.by and not full.classes):
            continue
        for run in range(given.runs):
            random = np.random.default_rng(run)
            kept = random.permutation(list(full.columns))[: given.columns - len(full.roles)].tolist()
            frame = whole.sample(given.rows, random_state=run)[[*kept, *full.roles]]
            declared = full.changed(columns={column: full.columns[column] for column in kept})
            outcome = full.outcome and full.outcome.model_dump(include={"type", "event", "exposure"})
            bare = Schema(target=full.target, outcome=outcome, columns={column: {} for column in kept})
            for label, schema in (("schema", declared), ("none", bare)):
                terms = PrivacyTerms(epsilon=given.epsilon, check=False, internal=True)
                summary = make_summary(open_table(frame), schema, terms, full.target if given.by else None)
                records += [(label, name, frame.shape[1], *each) for each in scores(summary, frame, schema)]
                records.append((label, name, frame.shape[1], "dropped", len(summary.left_out), None, None))
    columns = ["schema", "table", "columns", "kind", "error", "covered", "lost"]
    found = pd.DataFrame(records, columns=columns).astype({"covered": float, "lost": float})
    figures = found[["error", "covered", "lost"]]
    if given.tables:
        by_table = found.pivot_table(["error", "covered"], ["schema", "table", "columns"], "kind")
        print(by_table.round(2).to_string(), end="\n\n")
    print("Errors: points of share, ranks in 100, or for a mean hundredths of a standard deviation.")
    grouped = figures.groupby([found.schema, found.kind])
    print(grouped.mean().assign(median_error=grouped.error.median()).round(3).to_string())
    print("Covered, of all figures:", found.groupby("schema").covered.mean().round(3).to_dict())
    print(f"{found.table.nunique()} tables: {', '.join(found.table.unique())}")
    print(f"{time.process_time() - start:.0f} CPU seconds")


if __name__ == "__main__":
    main()
