"""Connecting to a Dask cluster. Its scheduler and workers see raw rows, so they must be trusted."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
from typing import Any, TypeAlias

from hushtab import __version__
from hushtab.errors import InputError, require

Client: TypeAlias = Any  # distributed.Client

PATIENCE_SECONDS = 20.0


@contextmanager
def connected(address: str) -> Iterator[Client]:
    """A client of the scheduler at `address`, once it has a worker and all run this version of hushtab."""
    if not isinstance(address, str) or not address.strip():
        raise InputError(
            f"The scheduler is given by its address, such as tcp://127.0.0.1:8786, not {address!r}. "
            "For a Dask client, that is client.scheduler.address."
        )
    distributed = require("distributed", "dask")
    with ExitStack() as stack:
        client = current_client()
        # A frame that the user has persisted can be read only through the client that holds it.
        if client is None or client.scheduler.address not in (address, f"tcp://{address}"):
            try:
                client = stack.enter_context(distributed.Client(address, timeout=PATIENCE_SECONDS))
            except (OSError, ValueError, TypeError, RuntimeError) as error:
                raise InputError(
                    f"Cannot reach a Dask scheduler at {address} ({error}). "
                    "Check the address, or start one with: dask scheduler"
                ) from None
        _check_workers(client, address)
        yield client


@contextmanager
def joblib_on(address: str | None) -> Iterator[None]:
    """Inside, `joblib.Parallel` runs on that cluster, whatever its `n_jobs`. None changes nothing."""
    if address is None:
        yield
        return
    import joblib

    with connected(address) as client, joblib.parallel_config(backend="dask", client=client):
        yield


def current_client() -> Client | None:
    """The Dask client that the user has made in this process, if any."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            return distributed.default_client()
    return None


def _check_workers(client: Client, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
    except TimeoutError:
        raise InputError(f"The cluster has no worker. Start one with: dask worker {address}") from None
    for worker, version in client.run(metadata.version, "hushtab", on_error="return").items():
        if version != __version__ and not isinstance(version, OSError):  # a worker may leave at any time
            found = f"hushtab {version}" if isinstance(version, str) else "no hushtab"
            raise InputError(
                f"The worker {worker} has {found}. Install hushtab {__version__} on every worker."
            )
