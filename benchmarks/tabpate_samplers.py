"""TabPATE's query samplers on synthetic tables whose columns grow more correlated.

python benchmarks/tabpate_samplers.py [--repeats 4]
"""

import argparse

import numpy as np
from icl_accuracy import auc

from hushtab.privacy.guarantee import Guarantee
from hushtab.release.build import fit_encoded
from hushtab.tables.layout import Layout, Range

ROWS, TEST_ROWS, PUBLIC_ROWS, COLUMNS = 4000, 2000, 720, 10
SAMPLERS = ("range", "marginal", "joint", "public")
LAYOUT = Layout((Range(-4, 12),) * COLUMNS, 2)  # loose and off centre, as real bounds are


def draw_table(correlation, seed):
    """Normal columns, all pairs equally correlated up to sign. The label is as predictable at any level."""
    rng, rows = np.random.default_rng(seed), ROWS + TEST_ROWS + PUBLIC_ROWS
    shared = rng.standard_normal((rows, 1)) * rng.choice([-1, 1], COLUMNS)
    x = correlation**0.5 * shared + (1 - correlation) ** 0.5 * rng.standard_normal((rows, COLUMNS))
    score = x @ rng.standard_normal(COLUMNS) + np.abs(x) @ rng.standard_normal(COLUMNS)
    y = 2.5 * (score - score.mean()) / score.std() > rng.logistic(size=rows)
    return x.clip(-4, 12), y.astype(np.int64)


def score(sampler, correlation, epsilon, seed):
    x, y = draw_table(correlation, seed)
    options = {"public_queries": x[-PUBLIC_ROWS:]} if sampler == "public" else {"queries": sampler}
    model = fit_encoded(x[:ROWS], y[:ROWS], LAYOUT, Guarantee.request(epsilon=epsilon), "tabpate", options)
    return auc(y[ROWS:-PUBLIC_ROWS], model.probabilities(x[ROWS:-PUBLIC_ROWS]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=4)
    seeds = range(parser.parse_args().repeats)
    print(f"| Epsilon | Correlation | {' | '.join(SAMPLERS)} | joint less marginal |\n{'|---' * 7}|")
    for epsilon in (1, 10):
        for correlation in (0, 0.3, 0.6, 0.9):
            found = np.array(
                [[score(name, correlation, epsilon, seed) for seed in seeds] for name in SAMPLERS]
            )
            cells = [f"{v.mean():.3f} ± {v.std(ddof=1):.3f}" for v in [*found, found[2] - found[1]]]
            print(f"| {epsilon} | {correlation} | {' | '.join(cells)} |", flush=True)
