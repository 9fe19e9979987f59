"""Chooses how far a person's mean gradient is clipped, from noisy answers alone.

A person's rows pull in different directions, so their mean is shorter than a row, and needs less noise. A
lower clip means less noise and more bias. It is set to cut off a part of the persons' total norm that is in
proportion to the noise, so the bias fades as the table or the budget grows.

The norms are taken to follow a mixture of two gamma distributions, with a posterior over a grid of them.
Each round measures the norms around its own clip, so the mixture has to fit only there.
"""

from functools import cache

import numpy as np
from scipy.special import gammainc

from hushtab.arrays import Floats
from hushtab.privacy.person_norms import BAND_CENTRES, BAND_EDGES, BAND_SCALES, InverseSizes, PersonNorms
from hushtab.privacy.queries import Answer, Asker, OuterSum

OPENING_SHARE, ROUND_PART = 0.012, 0.025  # of the budget, before the first round; and of each round's share
_SIZES_PART, _OPENING_CLIP = 0.3, 0.3  # of the opening; and where it measures the norms
_CUT_PER_NOISE, _MOST_CUT = 30, 0.4  # the noise is its norm on the mean gradient, at the whole budget
_SHORTENING_POWER = 0.5  # most of the cut falls on a few persons, so the gradient's slope falls by less
_MEMORY = 0.8  # the weight that earlier answers keep each round, as the fit moves on
_MISFIT = 0.2  # relative: real norms follow no such mixture
_SAMPLE_POWER, _MOST_ROWS_WORTH = 0.8, 4  # a person's m rows are alike, so they are worth fewer than m
_LEAST_INVERSE_SIZE = 0.02

# Norms and clips are over the rows' clip. A part of the persons have norms of some mean and shape. The rest,
# as those who never have a rare outcome, have norms shorter by that same part. The priors are log-normal.
_CLIPS = np.geomspace(1 / 32, 1, 61)
_MEANS, _SHAPES, _PARTS = np.geomspace(0.02, 1.2, 22), np.geomspace(1, 27, 4), np.geomspace(1, 2**-11, 12)
_MEAN_OF_ONE_ROW, _MEAN_POWER, _MEAN_DEVIATION = 0.6, 0.3, 0.5  # the mean falls as that power of m
_USUAL_SHAPE, _SHAPE_DEVIATION, _PART_DEVIATION = 4, 1, 1.5
_MEAN, _SHAPE, _PART = (each.reshape(-1, 1) for each in np.meshgrid(_MEANS, _SHAPES, _PARTS))  # candidates


class PersonClip:
    def __init__(self, persons: float, mu: float) -> None:
        self._persons, self._mu = persons, mu
        self._inverse_size = 1.0  # the persons' mean of 1 / m
        self._log_likelihood: Floats = np.zeros(len(_MEAN))

    @property
    def rows_worth(self) -> float:
        """How many unrelated rows a person counts as, in the error of sampling."""
        return float(min(self._inverse_size**-_SAMPLE_POWER, _MOST_ROWS_WORTH))

    def open(self, curator: Asker, gradient: OuterSum, share: float) -> None:
        """Measures the persons' sizes and norms, before any clip is used."""
        norms = PersonNorms(gradient, _OPENING_CLIP)
        requests = (InverseSizes(), _SIZES_PART * share), (norms, (1 - _SIZES_PART) * share)
        (total, sigma), seen = curator.ask_together(*requests)
        least = max(sigma / self._persons, _LEAST_INVERSE_SIZE)
        self._inverse_size = float(min(max(total[0] / self._persons + 0.5, least), 1))
        self.add(norms, seen)

    def add(self, query: PersonNorms, answer: Answer) -> None:
        edges = query.clip * BAND_EDGES
        expected = np.diff(_mean_kept(edges)) / np.diff(edges)  # [candidates, bands]
        seen = answer.value / self._persons / BAND_SCALES + BAND_CENTRES
        variance = (answer.sigma / self._persons / BAND_SCALES) ** 2 + (_MISFIT * expected) ** 2
        misses = (seen - expected) ** 2 / variance + np.log(variance)
        self._log_likelihood = _MEMORY * self._log_likelihood - misses.sum(axis=1) / 2

    def ratio(self, entries: int) -> float:
        """The clip for a gradient of so many entries, over the rows' clip: at most 1."""
        by_candidate = _CLIPS[(_cuts()[:, :-1] >= self._wanted_cut(entries)).sum(axis=1)]
        return min(float(np.exp(self._posterior() @ np.log(by_candidate))), 1.0)

    def factor(self, entries: int) -> float:
        """How much that clip shortens the gradient."""
        return float((1 - self._wanted_cut(entries)) ** _SHORTENING_POWER)

    def _wanted_cut(self, entries: int) -> float:
        noise = entries**0.5 / (self._persons * self._mu)
        # Where persons have one row, the rows' clip has struck the balance already.
        return float(min(_CUT_PER_NOISE * noise, _MOST_CUT) * (1 - self._inverse_size))

    def _posterior(self) -> Floats:
        by_mean = np.log(_MEAN / (_MEAN_OF_ONE_ROW * self._inverse_size**_MEAN_POWER)) / _MEAN_DEVIATION
        by_shape, by_part = np.log(_SHAPE / _USUAL_SHAPE) / _SHAPE_DEVIATION, np.log(_PART) / _PART_DEVIATION
        log_posterior = self._log_likelihood - (by_mean**2 + by_shape**2 + by_part**2).ravel() / 2
        posterior = np.exp(log_posterior - log_posterior.max())
        return np.asarray(posterior / posterior.sum())


def _mean_kept(clips: Floats) -> Floats:
    """[candidates, clips]: the mean of the lesser of the norm and the clip. No norm is above 1."""
    clips = np.minimum(clips, 1)

    def of_gamma(mean: Floats) -> Floats:
        scaled = clips * _SHAPE / mean
        return np.asarray(mean * gammainc(_SHAPE + 1, scaled) + clips * (1 - gammainc(_SHAPE, scaled)))

    return np.asarray(_PART * of_gamma(_MEAN) + (1 - _PART) * of_gamma(_PART * _MEAN))


@cache
def _cuts() -> Floats:
    """[candidates, _CLIPS]: the part of the total norm that each clip cuts off."""
    kept = _mean_kept(_CLIPS)
    return np.asarray(np.maximum(1 - kept / kept[:, -1:], 0))
