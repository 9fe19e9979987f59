"""Noise that repeats cancels. These look for it wherever a generator's state may be copied."""

import multiprocessing
import subprocess
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import combinations

import numpy as np

from hushtab.access import internal_curator
from hushtab.audit.verify.checks import Check, CheckResult, Repeats
from hushtab.outcomes.classes import ClassCounts
from hushtab.privacy.curator import Curator
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.rows.sources import LocalRows

_DRAWS = 16
_CHANCE_MATCHES = 2  # two draws are equal once in 700 million
_SECONDS_TO_WAIT = 120

Draws = list[float]


def noise_checks() -> list[Check]:
    settings = {"answers": _one_curator, "threads": _threads, "new processes": _new_processes}
    if sys.platform == "linux":  # elsewhere Python does not fork
        settings["forked processes"] = _forks
    return [
        Check("noise", f"fresh between {name}", partial(_differ, draw)) for name, draw in settings.items()
    ]


def _differ(draw: Callable[[], list[Draws]], _: Repeats) -> CheckResult:
    answers = draw()
    matches = max(len(set(one) & set(other)) for one, other in combinations(answers, 2))
    evidence = f"{len(answers)} answers; any two share at most {matches} of {_DRAWS} draws"
    return CheckResult(matches <= _CHANCE_MATCHES, evidence)


def draw_noise(curator: Curator | None = None) -> Draws:
    """Counts an empty table."""
    return list(map(float, (curator or _empty()).ask(ClassCounts(_DRAWS), 0.25).value))


def _empty() -> Curator:
    return internal_curator(
        LocalRows.of_arrays(np.zeros((0, 1)), np.zeros(0, np.int64)), Guarantee.request(mu=0.01)
    )


def _one_curator() -> list[Draws]:
    curator = _empty()
    return [draw_noise(curator), draw_noise(curator), draw_noise(), draw_noise()]


def _threads() -> list[Draws]:
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(draw_noise, [None] * 8))


def _new_processes() -> list[Draws]:
    command = [sys.executable, "-P", "-c", f"from {__name__} import draw_noise; print(*draw_noise())"]
    runs = (subprocess.run(command, capture_output=True, check=True, text=True) for _ in range(2))
    return [list(map(float, run.stdout.split())) for run in runs]


def _forks() -> list[Draws]:
    before = draw_noise()  # so that the children inherit a generator in use
    with (
        warnings.catch_warnings(action="ignore", category=DeprecationWarning),  # of forking beside threads
        multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool,
    ):
        children = pool.map_async(draw_noise, [None] * 2, chunksize=1).get(_SECONDS_TO_WAIT)
    return [before, *children, draw_noise()]
