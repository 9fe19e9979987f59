"""Spreads work over the cores. NumPy, SciPy, PyArrow and OpenDP let go of the GIL inside each operation."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from itertools import chain, islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8  # more would mostly wait for the GIL
_THREADS = ContextVar("the threads that were taken from BLAS", default=0)


def on_every_core(task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """As `map`, and takes only a few items ahead of the results."""
    items = iter(items)
    first = list(islice(items, 2))
    threads, items = _thread_count() if len(first) > 1 else 1, chain(iter(first), items)
    del first  # so that the first items are not held throughout
    if threads == 1:
        yield from map(task, items)
        return
    with _blas_on_one_thread(), ThreadPoolExecutor(threads) as pool:
        waiting: deque[Callable[[], Result]] = deque()
        for item in items:
            run_once = cache(partial(task, item))  # a submission that fails may still be run
            try:
                waiting.append(pool.submit(run_once).result)
            except RuntimeError:  # no thread can be started, as once the interpreter is shutting down
                pool.shutdown()
                waiting.append(run_once)
            if len(waiting) > 2 * threads:
                yield waiting.popleft()()
        while waiting:
            yield waiting.popleft()()


@contextmanager
def threads_in_place_of_blas() -> Iterator[None]:
    """For work that calls BLAS between passes: its idle threads would spin, and take the cores from ours."""
    token = _THREADS.set(_thread_count())
    try:
        with _blas_on_one_thread():
            yield
    finally:
        _THREADS.reset(token)


@contextmanager
def _blas_on_one_thread() -> Iterator[None]:
    """Puts back only what it took. Uses may overlap, and the last to end would otherwise restore a 1."""
    taken = [(each, threads) for each in _blas().lib_controllers if (threads := each.num_threads) > 1]
    try:
        for library, _ in taken:
            library.set_num_threads(1)
        yield
    finally:
        for library, threads in taken:
            library.set_num_threads(threads)


def _thread_count() -> int:
    """As many as NumPy's BLAS may use, so that OMP_NUM_THREADS and threadpoolctl limit ours too."""
    return _THREADS.get() or min(_cores(), _MOST_THREADS, *(each["num_threads"] for each in _blas().info()))


@cache
def _cores() -> int:
    from joblib import cpu_count  # it heeds a container's quota

    return int(cpu_count())


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
