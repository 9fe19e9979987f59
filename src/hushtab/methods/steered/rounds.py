"""The rounds: a noisy gradient, a Kalman estimate of the true one, and a damped Newton step.

Every choice follows from noisy answers, so the shares of mu squared add, by fully adaptive composition.
The same lines run on NumPy to release, and on PyTorch to pretrain the network that steers them.
"""

from collections.abc import Callable

import numpy as np

from hushtab.arrays import Array, Floats, blend, clamp, constant, like, namespace, sigmoid, to_numpy
from hushtab.methods.steered.curvature import GRAM_SHARE, learn_shape, measure_shape, newton_step, probe_step
from hushtab.methods.steered.network import Advice, Weights, advise
from hushtab.methods.steered.observations import observe_table, observe_terms
from hushtab.methods.steered.questions import Fitting, Gradient, Scales, smooth_clip
from hushtab.methods.steered.state import FIRST_CLIP, Reading, State
from hushtab.preprocess.basis import Basis
from hushtab.privacy.queries import Asker
from hushtab.privacy.rowwise import snap_emphasis

_PAIRS_ROUND = 3
_LEAST_SIGNAL_FOR_GRAM, _SIGNAL_A_TERM_FOR_GRAM = 250, 15
_ROUNDS_AFTER_DECIDING = 4  # what to keep back
_SCALES_PART, _PROBE_PART = 0.03, 0.04  # of each round's share


def run_rounds(
    curator: Asker,
    basis: Basis,
    network: Weights,
    keep: Callable[[State], float] = lambda _: 0.0,
    advance: Callable[[float], None] = lambda _: None,
) -> State:
    """Spends all of the budget but the share that `keep` asks for. The result's `model` is the fit."""
    state = State.first(basis, network, curator.mu)
    grams, plan, kept = _plan_grams(state, curator.mu), _plan_shares(state), 0.0
    for number in range(state.rounds):
        if number == _PAIRS_ROUND:
            state.add_pairs(network)
        available = curator.remaining - GRAM_SHARE * sum(later >= number for later in grams)
        if number <= state.rounds - _ROUNDS_AFTER_DECIDING:
            kept = min(keep(state), 0.85 * available)
        share = plan[number] / constant(plan[number:].sum()) * (available - kept)
        _run_round(curator, state, network, number, share * (1 - 1e-9), grams.get(number, 0))
        advance(1 / state.rounds)
    return state


def repeat_last_rounds(curator: Asker, state: State, network: Weights) -> None:
    """Spends what was kept back in vain."""
    for left in (2, 1):
        _run_round(curator, state, network, state.rounds - left, curator.remaining / left * (1 - 1e-9))


def _run_round(
    curator: Asker, state: State, network: Weights, number: int, share: Array, in_gram: int = 0
) -> None:
    reading = _read_gradient(curator, state, share * (1 - _PROBE_PART))
    drift = _add_drift(state, reading)
    if in_gram:
        _remeasure_shape(curator, state, in_gram)
    elif number:
        _correct_shape(state, reading, drift)
    advice = _consult(network, state, reading, number)
    _update_belief(state, reading, advice)
    breadth, ridge = _shrinkage(state, advice, network)
    step = _propose_step(state, advice, ridge)
    _take_step(curator, state, step, advice, _PROBE_PART * float(to_numpy(share)))
    if state.classes > 2:
        _refit_axes(state, to_numpy(breadth), to_numpy(ridge))
    _follow_advice(state, advice, network)


def _plan_grams(state: State, mu: float) -> dict[int, int]:
    """The most terms in each round's Gram matrix. One that covers few of the terms does not pay."""
    if state.signal < max(_LEAST_SIGNAL_FOR_GRAM, _SIGNAL_A_TERM_FOR_GRAM * len(state.terms)):
        return {}
    first, second = (64, 112) if mu > 0.5 else (36, 56)  # each entry is a draw of noise, which is slow
    return {1: first, 4 if state.rounds < 11 else 5: second}


def _plan_shares(state: State) -> Array:
    """[rounds]. Normalised over all rounds at once, so that training sees what haste costs."""
    points = len(state.schedule)
    between = np.maximum(1 - np.abs(np.linspace(0, points - 1, state.rounds)[:, None] - np.arange(points)), 0)
    shares = namespace(state.schedule).exp(like(between, state.schedule) @ state.schedule)
    return shares / shares.sum()


def _read_gradient(curator: Asker, state: State, share: Array) -> Reading:
    """Asks for the clipped gradient, and undoes the focus and the clipping. Updates the mean curvature."""
    focus = snap_emphasis(_normalised(state.log_focus, state.terms.variance))
    axis_focus = _normalised(state.log_axis_focus, state.axes.curvatures / (state.classes - 1))
    corners = axis_focus[:, None] * like(state.axes.directions.T, focus)
    fitting = Fitting(state.design, state.by_class(state.weights), focus, corners, state.clip, state.boldness)
    gradient, scales = curator.ask_together(
        (Gradient(fitting), share * (1 - _SCALES_PART)), (Scales(fitting), share * _SCALES_PART)
    )
    (seen_kept, seen_curvature), blur = scales.value / state.rows, scales.sigma / state.rows
    guess = smooth_clip(blend(0.9, state.usual_impurity, 0.5 * state.boldness) / state.clip**2)
    kept = _towards(guess, seen_kept, blur)
    per_curve = to_numpy(kept) * state.base_stiffness * state.classes
    state.curve = float(
        _towards(state.curve, to_numpy(seen_curvature) / per_curve, to_numpy(blur) / per_curve)
    )
    unit = (state.rows * kept * axis_focus) * focus[:, None]
    return Reading(gradient.value.T / unit, (gradient.sigma / unit) ** 2, focus)


def _normalised(log_focus: Array, variances: Floats) -> Array:
    """A focus under which the variances sum to 1."""
    focus = namespace(log_focus).exp(log_focus)
    return focus * ((focus * focus) @ like(variances, focus)) ** -0.5


def _towards(guess: Array, seen: Array, sigma: Array) -> Array:
    """Moves a positive guess to a noisy reading of it, as far as the noise allows."""
    moved = blend(guess, seen, 1 / (1 + (sigma / (0.4 * constant(guess))) ** 2))
    return namespace(moved).maximum(moved, 0.3 * guess)


def _add_drift(state: State, reading: Reading) -> Array:
    """Raises the doubt by how far the last step may have moved the gradient unforeseen: [terms, axes]."""
    bent = like(state.shape, state.step) @ state.step
    moved = bent * state.stiffness
    length = (moved * state.step).sum()
    by_term = 0.1 * (moved * bent).sum(1) + like(0.03 * state.terms.variance, moved) * length
    drift = by_term[:, None] * (state.stiffness / state.classes)
    expected = constant(state.doubt + drift + reading.noise)
    unexplained = (constant(reading.gradient - state.belief) ** 2 / expected).sum(1).mean() / state.classes
    drift = drift + clamp(unexplained - 2, low=0.0) * expected
    state.doubt = state.doubt + drift
    return drift


def _remeasure_shape(curator: Asker, state: State, most: int) -> None:
    weights, variance = constant(state.by_class(state.weights)), state.terms.variance
    state.shape = measure_shape(
        curator, state.design, weights, variance, state.importance, state.usual_impurity, state.rows, most
    )


def _correct_shape(state: State, reading: Reading, drift: Array) -> None:
    due_to_drift = to_numpy(drift) / (to_numpy(state.doubt) + to_numpy(reading.noise))
    surprise = to_numpy(reading.gradient) - to_numpy(state.belief)
    correction, weight = -due_to_drift * surprise / to_numpy(state.stiffness), state.axes.curvatures**0.5
    state.shape = learn_shape(state.shape, to_numpy(state.step) * weight, correction * weight)


def _consult(network: Weights, state: State, reading: Reading, number: int) -> Advice:
    observed = observe_terms(state, reading), observe_table(state, reading, number), state.terms.same_column
    advice, state.memory = advise(network, *observed, state.memory)
    return advice


def _update_belief(state: State, reading: Reading, advice: Advice) -> None:
    xp = namespace(state.doubt)
    gain = sigmoid(xp.log(state.doubt / reading.noise) + 2 * advice.trust[:, None])
    state.belief = blend(state.belief, reading.gradient, gain)
    state.doubt = (1 - gain) ** 2 * state.doubt + gain**2 * reading.noise
    state.firmness = state.base_stiffness * state.curve * xp.exp(0.7 * xp.tanh(advice.stiffness))


def _shrinkage(state: State, advice: Advice, network: Weights) -> tuple[Array, Array]:
    """The prior variances, [terms], and a ridge as strong as the gradient is in doubt, [terms, axes]."""
    xp, terms, doubt = namespace(state.doubt), state.terms, state.doubt
    breadth = xp.exp(clamp(3 * advice.breadth + 2 * network["first_focus"][terms.kind] - 2.5, -12, 5))
    error = doubt / like(terms.variance[:, None], doubt) / state.stiffness + 1 / state.rows
    if state.classes > 2:
        spreads = like(state.axes.spreads, doubt) ** (2 * sigmoid(2 * advice.contrast - 0.5))
        error = error * (spreads.mean() / spreads)
    return breadth, error * (like(terms.kind > 0, doubt) / breadth)[:, None]  # the constant is never shrunk


def _propose_step(state: State, advice: Advice, ridge: Array) -> Array:
    expected = advice.lean[:, None] * like(0.1 * state.rarity, ridge)
    force = state.belief - ridge * (state.weights - expected)
    step = newton_step(like(state.shape, ridge), state.stiffness, ridge + 1e-6, force)
    return step * (1.2 * sigmoid(advice.pace + advice.overall_pace + 0.3))[:, None]


def _take_step(curator: Asker, state: State, step: Array, advice: Advice, probe_share: float) -> None:
    xp = namespace(step)
    overshoot, state.shape = probe_step(
        curator, state.design, state.shape, state.by_class(constant(step)), state.rows, probe_share
    )
    step = step / overshoot
    bent = like(state.shape, step) @ step
    length = clamp(((bent * step) @ like(state.axes.curvatures, step)).sum(), low=0.0)
    damping = xp.sqrt(1 + length / (2 * state.classes) * xp.exp(-1.5 * xp.tanh(advice.reach)))
    state.step = step / damping
    state.weights = state.weights + state.step
    state.belief = state.belief - bent * (state.stiffness / damping)


def _refit_axes(state: State, breadth: Floats, ridge: Floats) -> None:
    curvature = state.terms.variance[:, None] * to_numpy(state.stiffness)
    measured = (curvature / (curvature + ridge))[1:].sum(axis=0)
    weights = to_numpy(state.weights)
    state.turn_to(state.axes.refitted(state.base_logits, weights, state.shape, breadth, measured))


def _follow_advice(state: State, advice: Advice, network: Weights) -> None:
    """Updates the running average, and chooses the next question."""
    xp = namespace(state.weights)
    state.average = blend(state.average, state.weights, sigmoid(2 * advice.recency + 0.5)[:, None])
    state.log_focus = network["first_focus"][state.terms.kind] + 2.5 * xp.tanh(advice.focus)
    state.clip, state.boldness = FIRST_CLIP * xp.exp(1.5 * xp.tanh(advice.clip)), sigmoid(2 * advice.boldness)
    state.confidence = xp.exp(0.3 * xp.tanh(advice.confidence))
    if state.classes > 2:
        broad, flat = like(np.log([state.axes.spreads, 1 / state.axes.curvatures]), state.weights)
        wanted = 0.5 * (advice.focus_on_broad * broad + advice.focus_on_flat * flat)
        state.log_axis_focus = xp.tanh(wanted - wanted.mean())
