import pkgutil
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from hushtab.errors import BudgetError
from hushtab.privacy.clipping import LARGEST, clip_rows, left_limits, part_limits
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.ledger import Ledger

PROOFS = Path(__file__).parents[2] / "proofs"
SOURCE = "\n".join(path.read_text(encoding="utf-8") for path in (PROOFS / "Hushtab").glob("*.lean"))


def run_lean(lines):
    if shutil.which("lake") is None:
        pytest.skip("Lean is not installed; proofs/check installs it")
    subprocess.run(["lake", "build"], cwd=PROOFS, check=True, capture_output=True)
    text = "".join(" ".join(map(str, line)) + "\n" for line in lines)
    command = ["lake", "env", "lean", "-DwarningAsError=true", "--run", "Clip.lean"]
    output = subprocess.run(command, cwd=PROOFS, check=True, capture_output=True, input=text, text=True)
    return [[int(word) for word in line.split()] for line in output.stdout.splitlines()]


def test_lean_and_python_clip_alike():
    random, cases = np.random.default_rng(0), []
    for _ in range(600):
        largest, size = int(2 ** random.uniform(0, 20)), random.integers(1, 12)
        vector = random.integers(-largest, largest + 1, size).tolist()
        norm = int(np.linalg.norm(vector))
        cases += [(limit, vector) for limit in (norm, norm + 1, int(2 ** random.uniform(0, 21)))]
    cases += [(0, [1, -1]), (5, [3, -4]), (4, [3, -4]), (7, [0, 0]), (2**31, [LARGEST, -LARGEST])]
    cases += [(LARGEST, [LARGEST] * size) for size in (2**13 - 1, 2**13)]  # either side of 2^53
    ours = [clip_rows(np.array([vector], float), np.array([limit]))[0].tolist() for limit, vector in cases]
    assert run_lean(("clip", limit, *vector) for limit, vector in cases) == ours
    assert sum(clipped != vector for clipped, (_, vector) in zip(ours, cases, strict=True)) > 500


def test_lean_and_python_limit_the_left_factor_alike():
    roots = [*range(5), *np.geomspace(5, 2**26.5 - 2, 300).astype(int).tolist()]
    squares = [root * root + offset for root in roots for offset in (-1, 0, 1)][1:]
    squares += [2**53 - 1, 2**53]
    cases = [(bound, square) for bound in (2**31, 2**31 // 7) for square in squares]
    bounds, squared = np.array(cases).T
    ours = left_limits(bounds, squared.astype(float))
    assert run_lean(("over", *case) for case in cases) == ours[:, None].tolist()


def test_lean_and_python_limit_a_part_alike():
    rows = np.geomspace(1, 2**31 - 1, 200).astype(np.int64)
    sizes = np.random.default_rng(0).integers(1, np.minimum(rows, 256) + 1)
    cases = [("part", LARGEST, *case) for case in zip(sizes, rows, strict=True)]
    assert run_lean(cases) == part_limits(LARGEST, sizes, rows)[:, None].tolist()


def test_lean_and_python_admit_the_same_charges(tmp_path):
    studies = np.random.default_rng(0).integers([0, 1, 0], 4, (12, 20, 3))  # partition, mu and extra delta
    theirs = run_lean(("ledger", 25, 8, *(study ** [1, 2, 1]).ravel()) for study in studies)

    def admits(ledger, name, mu, extra):
        try:
            ledger.charge(Guarantee(1, 1e-5, mu, extra / 2**20), "", partition=str(name) if name else None)
        except BudgetError:
            return 0
        return 1

    ledgers = [Ledger.create(tmp_path / str(n), mu=5, extra_delta=8 / 2**20) for n in range(len(studies))]
    ours = [[admits(ledger, *each) for each in study] for ledger, study in zip(ledgers, studies, strict=True)]
    assert theirs == ours
    assert 0.2 < np.mean(ours) < 0.8


def test_the_map_names_real_theorems_and_real_python():
    rows = re.findall(r"^\| `(\w+)` \|.*\| `([\w.]+)` \|$", (PROOFS / "README.md").read_text("utf-8"), re.M)
    assert len(rows) >= 15
    for theorem, name in rows:
        assert re.search(rf"^theorem {theorem}\b", SOURCE, re.M)
        pkgutil.resolve_name(f"hushtab.privacy.{name}")


def test_no_proof_takes_a_shortcut():
    assert not re.findall(r"\b(axiom|sorry|admit|native_decide|unsafe|implemented_by|set_option)\b", SOURCE)
