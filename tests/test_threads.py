import threading
from contextvars import copy_context
from functools import partial
from itertools import count, islice, permutations

import numpy  # noqa: F401 (loads the BLAS whose limit is tested)
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from hushtab import threads
from hushtab.threads import on_every_core, threads_in_place_of_blas


@pytest.fixture
def three_threads(monkeypatch):
    monkeypatch.setattr(threads, "_thread_count", lambda: 3)


def test_tasks_run_at_once_and_results_keep_their_order(three_threads):
    together = threading.Barrier(3, timeout=60)
    assert list(on_every_core(lambda item: (together.wait(), item)[1], range(30))) == list(range(30))


def test_a_stream_is_read_only_a_little_ahead(three_threads):
    stream = count()
    assert list(islice(on_every_core(str, stream), 2)) == ["0", "1"]
    assert next(stream) <= 8


def test_a_tasks_error_reaches_the_caller(three_threads):
    with pytest.raises(ZeroDivisionError):
        list(on_every_core(lambda item: 1 / item, range(-9, 9)))


@pytest.mark.parametrize("allowed", [0, 1])
def test_each_task_runs_once_if_threads_cannot_be_started(three_threads, monkeypatch, allowed):
    start, starts, refused, done = threading.Thread.start, count(), threading.Event(), []

    def sparing_start(thread):
        if next(starts) >= allowed:
            refused.set()
            raise RuntimeError("can't start new thread")
        start(thread)

    def task(item):
        assert refused.wait(60)
        done.append(item)
        return item

    monkeypatch.setattr(threading.Thread, "start", sparing_start)
    assert list(on_every_core(task, range(20))) == sorted(done) == list(range(20))


def test_the_limit_on_blas_is_ours_too_and_is_put_back():
    before = threadpool_info()
    with threads_in_place_of_blas():
        list(on_every_core(str, range(9)))
    assert threadpool_info() == before
    with threadpool_limits(1), threads_in_place_of_blas():
        assert set(on_every_core(lambda _: threading.get_ident(), range(9))) == {threading.get_ident()}


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_blas_gets_its_threads_back_whichever_work_ends_first(three_threads, order):
    """As when two fits run on the caller's threads, or an error's traceback keeps a pass open."""
    with threadpool_limits(2):
        before, left_open = threadpool_info(), on_every_core(str, range(99))
        fits = [threads_in_place_of_blas() for _ in range(2)]
        contexts = [copy_context() for _ in fits]
        for context, fit in zip(contexts, fits, strict=True):
            context.run(fit.__enter__)
        next(left_open)
        ends = [partial(c.run, fit.__exit__, None, None, None) for c, fit in zip(contexts, fits, strict=True)]
        for place in order:
            [*ends, left_open.close][place]()
        assert threadpool_info() == before
