"""A real Dask cluster on loopback, with worker processes, shared by every test of one process."""

import atexit
import logging
import os
import signal
import socket
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

WORKERS = 2


@cache
def local_cluster():
    """Its `scheduler_address` is what --scheduler takes. A killed worker is replaced."""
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
        os.kill(os.getpid(), signal.SIGKILL)
    return result
