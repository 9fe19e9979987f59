"""The rounds: a noisy gradient, a Kalman estimate of the true one, and a damped Newton step.

Every choice follows from noisy answers, so the shares of mu squared add, by fully adaptive composition.
The same lines run on NumPy to release, and on PyTorch to pretrain the network that steers them.
"""

from collections.abc import Callable, Sequence

import numpy as np

from hushtab.arrays import Array, Floats, blend, constant, like, namespace, sigmoid, to_numpy
from hushtab.methods.steered.hessian import GRAM_SHARE, bfgs, measure_gram, newton_step, plan_grams, probe
from hushtab.methods.steered.observations import observe
from hushtab.methods.steered.person_clip import OPENING_SHARE, ROUND_PART, PersonClip
from hushtab.methods.steered.queries import ClipFactors, ClippedGradients, Gradient, guess_clip_factor
from hushtab.methods.steered.rare_levels import RareLevels
from hushtab.methods.steered.state import GradientEstimate, Measurement, State
from hushtab.methods.steered.steerer import Hyperparameters, steer
from hushtab.privacy.person_norms import PersonNorms
from hushtab.privacy.queries import Answer, Asker, Splittable
from hushtab.privacy.rowwise import snap_scale

_PRODUCTS_ROUND = 3  # later, the factors are better chosen, and their products have fewer rounds to fit
_ROUNDS_AFTER_RESERVING, _MOST_RESERVED = 4, 0.85  # leave the last rounds a settled, useful share
_PROBE_PART, _FACTORS_PART = 0.04, 0.03  # of a round's share, at the gradient's expense
_WHOLE_ROUNDS, _SAMPLED_PART = 2, 0.5  # of a large table: its last rounds, and the others' part of the budget
_SHORT_OF_ALL = 1 - 1e-9  # so that rounding never overspends
_GUESS_ERROR, _MOST_FALL = 0.4, 0.3  # relative to a guessed mean: how far noisy answers may move it
# How wrong the Hessian is taken to be, for a feature's own step and for the others'. More forgets old
# gradients sooner. So does a mean squared innovation above the tolerated one.
_OWN_DRIFT, _CROSS_DRIFT, _TOLERATED_INNOVATION = 0.1, 0.03, 2
_PRIOR_MEAN_UNIT = 0.1  # of the steerer's output
_DIRECTED_MEAN = 1.1  # in prior deviations: above a half-normal's mean, as such columns usually matter


def run_rounds(
    curator: Splittable,
    state: State,
    wanted_share: Callable[[], float] = lambda: 0.0,
    advance: Callable[[float], None] = lambda _: None,
    rare: RareLevels | None = None,
) -> float:
    """Fits `state`. Returns the share of the budget that it reserved, as `wanted_share` asked, and left."""
    if state.person_clip:
        _open_person_clip(curator, state, state.person_clip)
    rounds, grams, reserved = state.problem.rounds, plan_grams(state, curator.mu, curator.remaining), 0.0
    shares = _plan_shares(state.problem.schedule, rounds)
    samples = []
    if state.sampler.is_worthwhile:
        early = _SAMPLED_PART * (curator.remaining - wanted_share())
        samples = state.sampler.several(curator, early, "model", rounds - _WHOLE_ROUNDS)
    for number in range(rounds):
        if number == _PRODUCTS_ROUND and not state.simple:
            state.add_products()
        if number < len(samples):
            sample, gram = samples[number], grams.get(number, 0)
            share = (sample.share - GRAM_SHARE * bool(gram)) * _SHORT_OF_ALL
            _run_round(sample.scaled(), state, number, share, gram, sample.fraction)
            advance(1 / rounds)
            continue
        if rare and number == rounds - 1:  # so that the last round takes whatever the count does not
            rare.count()
        kept = rare.share if rare and number < rounds - 1 else 0.0
        available = curator.remaining - kept - GRAM_SHARE * sum(later >= number for later in grams)
        if number <= max(rounds - _ROUNDS_AFTER_RESERVING, len(samples)):
            reserved = min(wanted_share(), _MOST_RESERVED * available)
        share = shares[number] / constant(shares[number:].sum()) * (available - reserved)
        _run_round(curator, state, number, share * _SHORT_OF_ALL, grams.get(number, 0))
        advance(1 / rounds)
    return reserved


def repeat_last_rounds(curator: Asker, state: State) -> None:
    """Spends what was reserved in vain."""
    for left in (2, 1):
        _run_round(curator, state, state.problem.rounds - left, curator.remaining / left * _SHORT_OF_ALL)


def _run_round(
    curator: Asker, state: State, number: int, share: Array, gram_size: int = 0, fraction: float = 1.0
) -> None:
    """The curator's answers stand for the whole table, but may come from a `fraction` of its units."""
    at, gradient, hessian, xp = state.iterate, state.gradient, state.hessian, namespace(state.memory)

    # 1. Measure the gradient. The estimate of it has grown less certain, since the weights have moved.
    measured, feature_scale = _measure_gradient(curator, state, share * (1 - _PROBE_PART))
    if fraction < 1:
        measured.variance = measured.variance + _variance_in_sample(state, fraction)
    state.gradient_total.add(measured, state.axes)
    state.measurements.append(Measurement(measured, at.weights, state.axes, feature_scale))
    drift = _process_noise(state, measured)
    gradient.variance = gradient.variance + drift

    # 2. Measure the Hessian, or correct it by the part of the innovation that the last step accounts for.
    if gram_size:
        hessian.gram = measure_gram(curator, state, gram_size)
    elif number:
        due_to_step = to_numpy(drift) / (to_numpy(gradient.variance) + to_numpy(measured.variance))
        innovation, root = to_numpy(measured.mean) - to_numpy(gradient.mean), state.axes.curvatures**0.5
        correction = -due_to_step * innovation / to_numpy(state.axis_curvatures)
        hessian.gram = bfgs(hessian.gram, to_numpy(at.step) * root, correction * root)

    # 3. The steerer sets the hyperparameters.
    inputs = observe(state, measured, feature_scale, number)
    chosen, state.memory = steer(state.problem.steerer, state.features, *inputs, state.memory)
    hessian.scale = state.problem.start.curvature * hessian.curvature_ratio * chosen.curvature_factor

    # 4. A Kalman update merges the measurement with the estimate.
    gain = sigmoid(xp.log(gradient.variance / measured.variance) + chosen.gain_shift[:, None])
    gradient.mean = blend(gradient.mean, measured.mean, gain)
    gradient.variance = (1 - gain) ** 2 * gradient.variance + gain**2 * measured.variance

    # 5. Propose a Newton step, with a ridge towards the prior mean.
    ridge, prior_mean = _ridge(state, chosen), _prior_mean(state, chosen)
    penalised = gradient.mean - ridge * (at.weights - prior_mean)
    step = newton_step(like(hessian.gram, ridge), state.axis_curvatures, ridge + 1e-6, penalised)
    step = step * chosen.step_size[:, None]

    # 6. Shorten it by a noisy probe of its true length, damp it, and take it.
    overshoot, hessian.gram = probe(curator, state, constant(step), _PROBE_PART * float(to_numpy(share)))
    step = step / overshoot
    gram_step = like(hessian.gram, step) @ step
    length = ((gram_step * step) @ like(state.axes.curvatures, step)).sum().clip(min=0.0)
    damping = xp.sqrt(1 + length / (2 * state.nominal_classes) * chosen.damping)
    at.step = step / damping
    at.weights = at.weights + at.step
    gradient.mean = gradient.mean - gram_step * (state.axis_curvatures / damping)

    # 7. Turn the axes to suit the new weights.
    if state.outcome.dimensions > 1:
        diagonal = state.features.variance[:, None] * to_numpy(state.axis_curvatures)
        freedom = (diagonal / (diagonal + to_numpy(ridge)))[1:].sum(axis=0)
        weights, prior = to_numpy(at.weights), to_numpy(chosen.prior_variance)
        state.rotate_to(state.axes.refitted(state.problem.start, weights, hessian.gram, prior, freedom))

    # 8. Update what would be released, and choose the next query.
    at.average = blend(at.average, at.weights, chosen.averaging[:, None])
    at.output_scale, state.clipping = chosen.output_scale, chosen.clipping


def _plan_shares(schedule: Array, rounds: int) -> Array:
    """[rounds]. Normalised over all rounds at once, so that training sees what haste costs."""
    points = len(schedule)
    between = np.maximum(1 - np.abs(np.linspace(0, points - 1, rounds)[:, None] - np.arange(points)), 0)
    shares = namespace(schedule).exp(like(between, schedule) @ schedule)
    return shares / shares.sum()


def _open_person_clip(curator: Splittable, state: State, clip: PersonClip) -> None:
    sample = state.sampler.one(curator, OPENING_SHARE * curator.remaining, "model")
    clip.open(sample.scaled(), Gradient(_clipped_gradients(state)[0]), sample.share * _SHORT_OF_ALL)
    state.add_rounds_for_persons()


def _clipped_gradients(state: State) -> tuple[ClippedGradients, Array]:
    """At the present weights, as the steerer last chose to clip them; and the scale of each axis."""
    clipping, axes, dimensions = state.clipping, state.axes, state.outcome.dimensions
    scale = snap_scale(_normalised(clipping.log_feature_scale, state.features.variance))
    axis_scale = _normalised(axes.log_scale(*clipping.axis_powers, scale), axes.curvatures / dimensions)
    along = axis_scale[:, None] * like(axes.directions.T, scale)
    design, weights = state.features.design, state.to_raw(state.iterate.weights)
    each = ClippedGradients(state.outcome, design, weights, scale, along, clipping.norm, clipping.blend)
    return each, axis_scale


def _measure_gradient(curator: Asker, state: State, share: Array) -> tuple[GradientEstimate, Array]:
    """The mean gradient, with the scaling and clipping undone, and the feature scale that it was asked at.

    The same pass measures the mean curvature, which goes into `state`.
    """
    each, axis_scale = _clipped_gradients(state)
    clipping, hessian, scale = state.clipping, state.hessian, each.feature_scale
    gradient, factors = _ask_gradient(curator, state, each, share)
    (seen_factor, seen_curvature), error = factors.value / state.rows, factors.sigma / state.rows
    guess = guess_clip_factor(state.mean_curvature, 0.5 * clipping.blend, clipping.norm)
    clip_factor = _towards(guess, seen_factor, error)
    at_start = to_numpy(clip_factor) * state.problem.start.curvature * state.nominal_classes
    seen_ratio, ratio_error = to_numpy(seen_curvature) / at_start, to_numpy(error) / at_start
    hessian.curvature_ratio = float(_towards(hessian.curvature_ratio, seen_ratio, ratio_error))
    unit = (state.rows * clip_factor * axis_scale) * scale[:, None]
    return GradientEstimate(gradient.value.T / unit, (gradient.sigma / unit) ** 2), scale


def _ask_gradient(curator: Asker, state: State, each: ClippedGradients, share: Array) -> Sequence[Answer]:
    """The gradient and the clip factors. With persons, their clip is undone, and the next is measured."""
    factors = ClipFactors(each), share * _FACTORS_PART
    clip, ratio, kept = state.person_clip, state.person_ratio, state.person_factor
    if clip is None or ratio is None:
        return curator.ask_together((Gradient(each), share * (1 - _FACTORS_PART)), factors)
    asked = Gradient(each, ratio), share * (1 - _FACTORS_PART - ROUND_PART)
    norms = PersonNorms(Gradient(each), ratio)
    (value, sigma), seen_factors, seen_norms = curator.ask_together(
        asked, factors, (norms, share * ROUND_PART)
    )
    clip.add(norms, seen_norms)
    return Answer(value / kept, sigma / kept), seen_factors


def _variance_in_sample(state: State, fraction: float) -> Floats:
    """[features, axes]: of a sample's mean gradient about the table's. A gradient varies as the curvature."""
    _, curvatures = state.floored_curvature
    return np.outer(state.features.variance, curvatures) * (1 / fraction - 1) / state.rows


def _normalised(log_scale: Array, variances: Floats) -> Array:
    """A scale under which the variances sum to 1."""
    scale = namespace(log_scale).exp(log_scale)
    return scale * ((scale * scale) @ like(variances, scale)) ** -0.5


def _towards(guess: Array, seen: Array, sigma: Array) -> Array:
    """Moves a positive guess to a noisy measurement of it, as far as the noise allows."""
    moved = blend(guess, seen, 1 / (1 + (sigma / (_GUESS_ERROR * constant(guess))) ** 2))
    return namespace(moved).maximum(moved, _MOST_FALL * guess)


def _process_noise(state: State, measured: GradientEstimate) -> Array:
    """The variance of what the last step did to the gradient, beyond what the Hessian foresaw."""
    step, gradient, classes = state.iterate.step, state.gradient, state.nominal_classes
    gram_step = like(state.hessian.gram, step) @ step
    moved = gram_step * state.axis_curvatures
    length, cross = (moved * step).sum(), like(_CROSS_DRIFT * state.features.variance, moved)
    by_feature = _OWN_DRIFT * (moved * gram_step).sum(1) + cross * length
    drift = by_feature[:, None] * (state.axis_curvatures / classes)
    expected = constant(gradient.variance + drift + measured.variance)
    innovation = (constant(measured.mean - gradient.mean) ** 2 / expected).sum(1).mean() / classes
    return drift + (innovation - _TOLERATED_INNOVATION).clip(min=0.0) * expected


def _prior_mean(state: State, chosen: Hyperparameters) -> Array:
    """[features, axes]: the steerer's guess, or what a declared direction says of a weight's sign."""
    signs, guess = state.features.signs, chosen.prior_mean
    guessed = (guess * like(signs == 0, guess))[:, None] * like(_PRIOR_MEAN_UNIT * state.rarity, guess)
    declared = like(_DIRECTED_MEAN * np.outer(signs, state.upward), guess)
    return guessed + declared * chosen.prior_variance[:, None] ** 0.5


def _ridge(state: State, chosen: Hyperparameters) -> Array:
    """[features, axes]: the error from noise and sampling, over the prior variance. None on the constant."""
    features, variance = state.features, state.gradient.variance
    error = (
        variance / like(features.variance[:, None], variance) / state.axis_curvatures + 1 / state.sample_size
    )
    if state.outcome.dimensions > 1:
        by_axis = like(state.axes.prior_variances, variance) ** chosen.anisotropy
        error = error * (by_axis.mean() / by_axis)
    return error * (like(features.kind > 0, variance) / chosen.prior_variance)[:, None]
