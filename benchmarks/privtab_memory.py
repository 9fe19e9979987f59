"""Peak memory and CPU time of `hushtab release --method privtab` on a CSV file of 120 columns.

python benchmarks/privtab_memory.py [ROWS]

The paper-sized network has untrained weights, which cost what trained ones do.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

COLUMNS = 120
# In a process of its own: a child's peak memory starts from its parent's.
PREPARE = """
import sys, numpy, torch
from hushtab.methods.privtab.network import PrivTab
from hushtab.methods.privtab.sizes import PAPER

torch.save(PrivTab(PAPER).state_dict(), "paper.pt")
x = numpy.random.default_rng(0).normal(50, 10, (int(sys.argv[1]), sys.argv[2].count(",")))
numpy.savetxt("rows.csv", numpy.c_[x, x[:, 0] > 50], "%.4g", ",", header=sys.argv[2], comments="")
"""

if __name__ == "__main__":
    rows, names = sys.argv[1] if sys.argv[1:] else "100000", [f"x{column}" for column in range(COLUMNS)]
    columns = {name: {"type": "number", "min": 0, "max": 200} for name in names}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "schema.json").write_text(
            json.dumps({"target": "y", "classes": [0, 1], "columns": columns})
        )
        subprocess.run([sys.executable, "-c", PREPARE, rows, ",".join([*names, "y"])], cwd=folder, check=True)
        for name, options in [("paper-sized", ["--weights", "paper.pt"]), ("compact", [])]:
            release = f"release rows.csv --schema schema.json --method privtab --epsilon 1 -o {name}.hush"
            child = subprocess.Popen(
                [sys.executable, "-m", "hushtab", *release.split(), *options], cwd=folder
            )
            _, status, usage = os.wait4(child.pid, 0)
            if status:
                sys.exit(f"The {name} release failed.")
            seconds, size = usage.ru_utime + usage.ru_stime, Path(folder, f"{name}.hush").stat().st_size
            print(
                f"{name}: {rows} rows, peak {usage.ru_maxrss * 1024 / 1e6:.0f} MB, "  # Linux counts in KiB
                f"{seconds:.1f} CPU s, file {size / 1e3:.0f} kB"
            )
