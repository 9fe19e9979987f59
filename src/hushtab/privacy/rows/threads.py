"""Runs a pass over a large table on several cores. Sums are exact, so their order changes nothing."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from hushtab.privacy.rows.blocks import Block, OpenBlock

T = TypeVar("T")

_MOST_THREADS = 8  # NumPy lets go of the GIL only inside each operation, so more would wait for it


def on_every_core(task: Callable[[OpenBlock], T], blocks: Sequence[Block]) -> Iterator[T]:
    """Uses as many threads as NumPy's BLAS may, so OMP_NUM_THREADS and threadpoolctl limit them too."""

    def run(block: Block) -> T:
        return task(block.open())

    blas, cores = _blas_and_cores()
    threads = min(cores, _MOST_THREADS, *(library["num_threads"] for library in blas.info()))
    if threads == 1:
        yield from map(run, blocks)
        return
    with blas.limit(limits=1), ThreadPoolExecutor(threads) as pool:
        try:
            results = pool.map(run, blocks)
        except RuntimeError:  # no thread can be started, as once the interpreter is shutting down
            pool.shutdown(cancel_futures=True)
            results = map(run, blocks)
        yield from results


@cache
def _blas_and_cores() -> tuple[Any, int]:
    from joblib import cpu_count
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas"), cpu_count()
