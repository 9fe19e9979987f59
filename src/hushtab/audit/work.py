"""Runs independent jobs side by side, and keeps their results so that a stopped audit resumes."""

import re
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from hushtab import __version__
from hushtab.audit.protocol import AuditPlan
from hushtab.files import whole_file

Arrays = dict[str, Any]

FAILURE = "failure"
_MOST_DEFAULT_JOBS = 8
_CHECKPOINT_NAME = re.compile(r"[0-9a-f]{40}\.npz|\.hushtab-[0-9a-f]+\.part")


@dataclass(frozen=True)
class Job:
    function: Callable[..., Arrays]
    arguments: tuple[Any, ...]
    may_fail: bool = False  # if so, an error becomes a result that holds only `FAILURE`


def run_jobs(jobs: Sequence[Job], plan: AuditPlan, advance: Callable[[], None]) -> list[Arrays]:
    """The result of each job, in order."""
    paths = [_checkpoint(job, plan) for job in jobs]
    results = {index: found for index, path in enumerate(paths) if (found := _load(path)) is not None}
    for _ in results:
        advance()
    waiting = [index for index in range(len(jobs)) if index not in results]
    processes = plan.jobs or min(joblib.cpu_count(), _MOST_DEFAULT_JOBS)
    # Rows go to workers through pipes: joblib would otherwise leave large arrays in temporary files.
    workers = joblib.Parallel(processes, return_as="generator_unordered", max_nbytes=None, batch_size=1)
    for index, result in workers(joblib.delayed(_run)(index, jobs[index]) for index in waiting):
        results[index] = result
        if FAILURE not in result:
            _save(paths[index], result)
        advance()
    return [results[index] for index in range(len(jobs))]


def discard_checkpoints(folder: Path) -> None:
    """Removes the checkpoints, which hold a figure for each row, and nothing else."""
    with suppress(OSError):
        for path in folder.iterdir():
            if _CHECKPOINT_NAME.fullmatch(path.name):
                path.unlink()
        folder.rmdir()


def _run(index: int, job: Job) -> tuple[int, Arrays]:
    # On a Dask worker, a forest would otherwise send each of its trees back to the cluster.
    with joblib.parallel_config(backend="threading", n_jobs=1):
        try:
            return index, job.function(*job.arguments)
        except Exception as error:  # the user's own model may raise anything
            if not job.may_fail:
                raise
            return index, {FAILURE: str(error)}


def _checkpoint(job: Job, plan: AuditPlan) -> Path | None:
    """Named by all that decides the result, so another table, model or version never matches."""
    if plan.checkpoints is None:
        return None
    folder = Path(plan.checkpoints)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder / f"{joblib.hash((__version__, job), hash_name='sha1')}.npz"


def _load(path: Path | None) -> Arrays | None:
    if path is None:
        return None
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            return dict(stored)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return None  # absent or damaged: the job runs again


def _save(path: Path | None, result: Arrays) -> None:
    if path is not None:
        with whole_file(path, overwrite=True) as draft, draft.open("wb") as file:
            np.savez(file, **result)
