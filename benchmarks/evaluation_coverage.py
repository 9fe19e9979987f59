"""How often the 95% intervals of `evaluate` hold the truth: `python benchmarks/evaluation_coverage.py`."""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.validation import CASES, coverage

REPEATS, POPULATION = 500, 500_000
DESIGNS = {
    "100 rows": (100, {}),
    "1,000 rows": (1000, {}),
    "300 weighted people, 3 rows each": (300, {"weighted": True, "copies": 3}),
}

print("| Case |", *(f"{name} |" for name in DESIGNS))
for case in CASES:
    cells = []
    for rows, design in DESIGNS.values():
        found = coverage(case, rows, REPEATS, POPULATION, **design)
        worst = min(found, key=found.get)
        cells.append(f"{np.mean([*found.values()]):.0%}; {found[worst]:.0%} for `{worst}` |")
    print(f"| {case} |", *cells, flush=True)
