"""How often the holdout's 95% intervals hold the true score: python benchmarks/holdout_coverage.py [RUNS]"""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.scored_population import Population

CASES = [
    ("Two even classes", Population(), 200, 1),
    ("Two even classes", Population(), 2000, 1),
    ("Two even classes", Population(), 200, 10),
    ("Two even classes", Population(), 20_000, 3),
    ("A weak model", Population(strength=0.15), 2000, 1),
    ("A nearly perfect model", Population(strength=8), 2000, 3),
    ("An overconfident model", Population(overconfidence=3), 2000, 1),
    ("Three distinct scores", Population(discrete=True), 2000, 3),
    ("A class of 3%", Population(strength=1.5, rarity=5.3), 2000, 1),
    ("Four classes", Population(classes=4), 400, 1),
    ("Four classes", Population(classes=4), 2000, 10),
]

if __name__ == "__main__":
    runs, random = int(sys.argv[1]) if sys.argv[1:] else 400, np.random.default_rng(1)
    print("| Case | Held out | Epsilon | AUC's interval | AUC | Log loss | Calibration |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, population, size, epsilon in CASES:
        scores = [population.score(size, epsilon, random) for _ in range(runs)]
        reach = np.median([score.auc.high - score.auc.low for score in scores]) / 2
        shares = " | ".join(f"{share:.0%}" for share in population.coverage(scores))
        print(f"| {name} | {size:,} | {epsilon} | \u00b1{reach:.3f} | {shares} |", flush=True)
