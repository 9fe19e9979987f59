"""A real Dask cluster on loopback, with worker processes, shared by every test of one process."""

import atexit
import logging
import os
import socket
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

WORKERS = 2
RESTORE_SECONDS = 180


def local_cluster():
    """The shared cluster, with all its workers. Its `scheduler_address` is what --scheduler takes."""
    cluster = _shared_cluster()
    deadline = time.monotonic() + RESTORE_SECONDS
    while True:
        # Dask restarts a killed worker, but drops it for good if that takes over 15 seconds, as it can on a
        # busy machine. Scaling starts another in its place.
        cluster.scale(WORKERS)
        try:
            cluster.wait_for_workers(WORKERS, timeout=1)
        except TimeoutError:
            if time.monotonic() > deadline:
                raise
        else:
            return cluster


@cache
def _shared_cluster():
    scratch = tempfile.TemporaryDirectory()
    cluster = new_cluster(scratch.name, n_workers=WORKERS)
    atexit.register(scratch.cleanup)
    atexit.register(cluster.close)
    return cluster


def new_cluster(folder, **settings):
    return pytest.importorskip("distributed").LocalCluster(
        protocol="tcp",
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        local_directory=str(folder),
        silence_logs=logging.CRITICAL,
        **settings,
    )


@contextmanager
def dead_address():
    """The address of a port that this process holds, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{held.getsockname()[1]}"


def die_once(marker, survivor, task, rows):
    """Runs a task on a block; but the first process to get here, other than `survivor`, is killed."""
    result = task(rows)
    if os.getpid() != survivor:
        try:
            Path(marker).touch(exist_ok=False)
        except FileExistsError:
            return result
        os._exit(1)
    return result
