import multiprocessing
import threading

import numpy as np
import pytest
from scipy.stats import kstest

from hushtab.privacy.noise import add_noise, noise_scale


def draw(_=None):
    return tuple(add_noise(np.zeros(4, np.int64), 2.0**30).tolist())


def test_the_noise_is_gaussian_with_the_stated_deviation():
    scale = noise_scale(2**20, 0.25)
    assert 2**22 < scale <= 2**22 + 1
    noise = (add_noise(np.full(20_000, 7 * 2**22), scale) - 7 * 2**22) / scale
    assert noise.std() == pytest.approx(1, abs=0.03)  # six standard errors
    assert kstest(noise, "norm").pvalue > 1e-8


def test_the_halves_of_a_long_vector_keep_their_places_and_share_no_noise():
    totals = np.arange(2049).reshape(3, 683) * 2**30
    noise = (add_noise(totals, 2.0**22) - totals).ravel() / 2**22
    assert [noise[:1025].std(), noise[1025:].std()] == pytest.approx([1, 1], abs=0.14)
    assert abs(np.corrcoef(noise[:1024], noise[1025:])[0, 1]) < 0.2


def test_noise_is_still_drawn_when_no_thread_can_start(monkeypatch):
    def refuse(self):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    noise = add_noise(np.zeros(2048, np.int64), 2.0**22) / 2**22
    assert [noise[:1024].std(), noise[1024:].std()] == pytest.approx([1, 1], abs=0.14)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_processes_share_no_noise():
    before = draw()
    with multiprocessing.get_context("fork").Pool(4, maxtasksperchild=1) as pool:
        forked = pool.map(draw, range(8), chunksize=1)
    assert len({before, *forked, draw()}) == 10


def test_seeding_numpy_does_not_repeat_the_noise():
    draws = set()
    for _ in range(2):
        np.random.seed(0)
        draws.add(draw())
    assert len(draws) == 2


@pytest.mark.parametrize("scale", [0, 1, float("nan")])
def test_a_scale_that_would_add_no_noise_is_refused(scale):
    with pytest.raises(ValueError, match="noise scale"):
        add_noise(np.zeros(1, np.int64), scale)
