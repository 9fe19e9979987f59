"""How often `plan`'s ranges hold real scores: python benchmarks/plan_ranges.py TABLES CACHE [public]

Real fits use secure noise, on three 80/20 splits, and their scores are kept in the folder CACHE. `plan` is
given the schema, the training rows, the shares to two digits, and the best mean score of a few models with no
privacy. With `public`, it is given a random half of the table instead, and the real fits use the other half.
"""

import json
import logging
import math
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np

from hushtab import Schema, plan
from hushtab.access import internal_curator
from hushtab.analysis.planning.metrics import METRICS
from hushtab.bench import peers, regression_peers, survival_peers
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.rows.sources import LocalRows
from hushtab.release.build import fit_encoded
from hushtab.release.holdout import score_holdout
from hushtab.tables.encode import layout_of, read_encoded
from hushtab.tables.read.source import open_table

DRAWS = {0.3: 4, 1: 3}  # on each split, by epsilon
SPLITS, LARGE, LEAST_FOR_HALVES = 3, 12_000, 2000  # a large table gets one draw
BASELINES = {
    "class": [peers.fit_logistic, peers.fit_forest, peers.fit_lightgbm],
    "number": [regression_peers.fit_ridge, regression_peers.fit_forest],
    "count": [regression_peers.fit_poisson, regression_peers.fit_forest],
    "survival": [survival_peers.fit_cox],
}


def baseline_predictions(fit, x, y, layout, tested):
    predict, when = fit(x, y, layout, None), [np.median(y[:, 0])] if fit is survival_peers.fit_cox else []
    return predict(tested, *when).reshape(len(tested), -1)


def real_scores(x, y, schema, baselines):
    layout, measure = layout_of(schema), METRICS[schema.kind].measure
    found = {"baselines": [], "private": {str(epsilon): [] for epsilon in DRAWS}, "widths": {}}
    for split in range(SPLITS):
        test, train = np.split(np.random.RandomState(split).permutation(len(y)), [len(y) // 5])
        predictions = [baseline_predictions(fit, x[train], y[train], layout, x[test]) for fit in baselines]
        found["baselines"].append([measure(y[test], each) for each in predictions])
        for epsilon, draws in DRAWS.items():
            guarantee, held = Guarantee.request(epsilon=epsilon), test[: len(train) // 5]
            for _ in range(draws if len(y) < LARGE else 1):
                model = fit_encoded(x[train], y[train], layout, guarantee, "steered")
                found["private"][str(epsilon)].append(measure(y[test], model.probabilities(x[test])))
            holdout = internal_curator(LocalRows.of_arrays(x[held], y[held]), guarantee)
            interval = score_holdout(holdout, model).figures()[0].estimate
            found["widths"].setdefault(str(epsilon), []).append(interval.high - interval.low)
    return found | {"rows": len(train)}


def cached(path, compute):
    if not path.exists():
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def shares_of(y, schema):
    if schema.kind == "class":
        shares = np.bincount(y, minlength=len(schema.classes)) / len(y)
    else:
        some = (y[:, 1] > 0 if schema.kind == "survival" else y[:, 0] != 0).mean()
        shares = np.array([1 - some, some])
    return [float(f"{share:.2g}") for share in shares]


def cases(folder, cache, is_public):
    """Each table's name, the arguments of its plan, and its real scores."""
    for path in sorted(folder.glob("*.schema.json")):
        schema, name = Schema.load(path), path.name.removesuffix(".schema.json")
        table = open_table(next(folder.glob(f"{name}.csv*")))
        x, y = read_encoded(table, schema)
        if not is_public:
            real = cached(cache / f"{name}.json", partial(real_scores, x, y, schema, BASELINES[schema.kind]))
            told = {"shares": shares_of(y, schema), "expect": float(np.mean(real["baselines"], axis=0).max())}
        elif LEAST_FOR_HALVES <= len(y) < LARGE:
            (cells,) = table.chunks([*schema.columns, *schema.roles])
            public, private = np.array_split(np.random.default_rng(0).permutation(len(cells)), 2)
            x, y = read_encoded(open_table(cells.batch.take(private)), schema)
            real = cached(cache / f"{name}-half.json", partial(real_scores, x, y, schema, []))
            told = {"public": cells.batch.take(public)}
        else:
            continue
        yield name, {"schema": schema, "rows": real["rows"], **told}, real


def luck_of(scores):
    """As the plan's: 1.28 deviations between the draws on one split. NaN with a single draw."""
    return 1.2816 * scores.reshape(SPLITS, -1).var(axis=1, ddof=1).mean() ** 0.5


def main(folder, cache, is_public):
    lines = []
    for name, arguments, real in cases(folder, cache, is_public):
        started = time.process_time()
        found = plan(**arguments, epsilons=list(DRAWS), seconds=math.inf)
        print(f"{name:28} {found.without_privacy:.3f} {time.process_time() - started:4.1f} s", end="")
        for epsilon, budget in zip(DRAWS, found.budgets, strict=True):
            scores, range_ = np.array(real["private"][str(epsilon)]), budget.score
            holds = range_.low <= scores.mean() <= range_.high
            print(
                f" | {range_.low:.3f} to {range_.high:.3f}: {scores.mean():.3f}{' ' if holds else '*'}",
                end="",
            )
            errors = abs(range_.value - scores.mean()), abs(found.without_privacy - scores.mean())
            ratio = budget.holdout_width / np.median(real["widths"][str(epsilon)])
            lines.append(
                (
                    found.outcome,
                    epsilon,
                    holds,
                    range_.high - range_.low,
                    *errors,
                    ratio,
                    budget.luck,
                    luck_of(scores),
                )
            )
        print(flush=True)
    print("outcome, epsilon, tables; share held, width, error, error of assuming no loss;")
    print("the holdout's width over the real one (10%, 50%, 90%); luck, as planned and real")
    for key in sorted({line[:2] for line in lines}):
        rows = np.array([line[2:] for line in lines if line[:2] == key])
        ratios, luck = np.quantile(rows[:, 4], [0.1, 0.5, 0.9]), rows[~np.isnan(rows[:, 6]), 5:].mean(axis=0)
        print(*key, len(rows), rows[:, :4].mean(axis=0).round(3), ratios.round(2), luck.round(3))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable()
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] == ["public"])
