"""The CPU seconds of `plan` with its default settings: python benchmarks/plan_speed.py [CASE ...]

Its deadline is put on the CPU clock, so that a busy machine gives the figures of an idle one.
"""

import logging
import sys
import time

import numpy as np

from hushtab import plan


def guesses(rows, columns, classes, **more):
    features = {f"x{j}": {"min": 0, "max": 1} if j % 2 else {"values": [0, 1, 2]} for j in range(columns)}
    return {
        "schema": {"target": "y", "classes": [*range(classes)], "columns": features},
        "rows": rows,
        **more,
    }


def public(rows, columns):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((columns, rows))
    y = x[:5].sum(axis=0) + 2 * rng.standard_normal(rows) > 1
    return {"public": {f"x{j}": values for j, values in enumerate(x)} | {"y": y}, "target": "y"}


CASES = {
    "usual": lambda: guesses(5000, 15, 2),
    "largest": lambda: guesses(2 * 10**9, 1000, 50, score=0.75),
    "public-long": lambda: public(10**6, 20),
    "public-wide": lambda: public(3000, 1000),
}

if __name__ == "__main__":
    logging.disable()
    time.monotonic = time.process_time
    for name in sys.argv[1:] or CASES:
        arguments, started = CASES[name](), time.process_time()
        found = plan(**arguments)
        print(f"{name}: {time.process_time() - started:.1f} s, {found.trials} trials", flush=True)
