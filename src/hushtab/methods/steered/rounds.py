"""The rounds: a noisy gradient, a Kalman estimate of the true one, and a damped Newton step.

Every choice follows from noisy answers, so the shares of mu squared add, by fully adaptive composition.
The same lines run on NumPy to release, and on PyTorch to pretrain the network that steers them.
"""

from collections.abc import Callable

import numpy as np

from hushtab.arrays import Array, blend, clamp, constant, like, namespace, sigmoid, to_numpy
from hushtab.methods.steered.curvature import GRAM_SHARE, learn_shape, measure_shape, newton_step, probe_step
from hushtab.methods.steered.network import Advice, Weights, advise
from hushtab.methods.steered.observations import observe_table, observe_terms
from hushtab.methods.steered.questions import Fitting, Gradient, Scales, smooth_clip
from hushtab.methods.steered.state import FIRST_CLIP, Reading, State
from hushtab.preprocess.basis import Basis
from hushtab.privacy.queries import Asker
from hushtab.privacy.rowwise import snap_emphasis

_PAIRS_ROUND, _LEAST_SIGNAL_FOR_GRAM = 3, 400
_MOST_IN_GRAM = (64, 112)  # each entry is a draw of noise, which is slow
_SCALES_PART, _PROBE_PART = 0.03, 0.04  # of each round's share


def run_rounds(
    curator: Asker,
    basis: Basis,
    network: Weights,
    keep: float = 0.0,
    advance: Callable[[float], None] = lambda _: None,
) -> State:
    """Spends all of the budget but the share `keep`. The result's `average` is the model."""
    state = State.first(basis, network, curator.mu * (1 - keep) ** 0.5)
    base_rate = state.weights[0]
    gram_rounds = _gram_rounds(state)
    for number in range(state.rounds):
        if number == _PAIRS_ROUND:
            state.add_pairs(network)
        reserved = keep + GRAM_SHARE * sum(later >= number for later in gram_rounds)
        share = _share_of_round(network, number, state.rounds, curator.remaining - reserved)
        reading = _read_gradient(curator, state, share * (1 - _PROBE_PART))
        drift = _add_drift(state, reading)
        if number in gram_rounds:
            _remeasure_shape(curator, state, _MOST_IN_GRAM[gram_rounds.index(number)])
        elif number:
            _correct_shape(state, reading, drift)
        advice = _consult(network, state, reading, number)
        _update_belief(state, reading, advice)
        _take_step(
            curator, state, _propose_step(state, advice, network), _PROBE_PART * float(to_numpy(share))
        )
        _follow_advice(state, advice, network)
        advance(1 / state.rounds)
    _fall_back(state, base_rate, basis.census.sure_rows, curator.mu)
    return state


def _gram_rounds(state: State) -> tuple[int, ...]:
    if state.signal < _LEAST_SIGNAL_FOR_GRAM:
        return ()
    return (1, 4 if state.rounds < 11 else 5)


def _share_of_round(network: Weights, number: int, rounds: int, available: float) -> Array:
    xp, points = namespace(network["schedule"]), len(network["schedule"])
    between = np.maximum(1 - np.abs(np.linspace(0, points - 1, rounds)[:, None] - np.arange(points)), 0)
    schedule = like(between, network["schedule"]) @ network["schedule"]
    plan = xp.exp(schedule) / xp.exp(schedule).sum()  # over all rounds, so training sees what haste costs
    return plan[number] / constant(plan[number:].sum()) * available * (1 - 1e-9)


def _read_gradient(curator: Asker, state: State, share: Array) -> Reading:
    """Asks for the clipped gradient, and undoes the focus and the clipping. Updates the mean curvature."""
    xp = namespace(state.weights)
    focus = xp.exp(state.log_focus)
    focus = snap_emphasis(focus / xp.sqrt((focus * focus) @ like(state.terms.variance, focus)))
    fitting = Fitting(state.design, state.weights, focus, state.clip, state.boldness)
    query = Gradient(fitting)
    gradient, scales = curator.ask_together(
        (query, share * (1 - _SCALES_PART)), (Scales(fitting), share * _SCALES_PART)
    )
    (seen_kept, seen_curvature), blur = scales.value / state.rows, scales.sigma / state.rows
    guess = smooth_clip(blend(0.9, state.usual_impurity, 0.5 * state.boldness) / state.clip**2)
    kept = _towards(guess, seen_kept, blur)
    per_curve = to_numpy(kept) * state.base_stiffness.sum()
    state.curve = float(
        _towards(state.curve, to_numpy(seen_curvature) / per_curve, to_numpy(blur) / per_curve)
    )
    unit = state.rows * focus * kept
    return Reading(gradient.value.T @ query.contrasts / unit[:, None], (gradient.sigma / unit) ** 2, focus)


def _towards(guess: Array, seen: Array, sigma: Array) -> Array:
    """Moves a positive guess to a noisy reading of it, as far as the noise allows."""
    moved = blend(guess, seen, 1 / (1 + (sigma / (0.4 * constant(guess))) ** 2))
    return namespace(moved).maximum(moved, 0.3 * guess)


def _add_drift(state: State, reading: Reading) -> Array:
    """Raises the doubt by how far the last step may have moved the gradient unforeseen: [terms]."""
    moved = like(state.shape, state.step) @ state.step * state.stiffness
    length = (moved * state.step).sum() * state.stiffness.mean() / state.classes
    drift = 0.1 * (moved * moved).mean(1) + 0.03 * like(state.terms.variance, moved) * length
    expected = constant(state.doubt + drift + reading.noise)
    unexplained = (constant(reading.gradient - state.belief) ** 2).mean(1) / expected
    drift = drift + clamp(unexplained.mean() - 2, low=0.0) * expected
    state.doubt = state.doubt + drift
    return drift


def _remeasure_shape(curator: Asker, state: State, most: int) -> None:
    weights, variance = constant(state.weights), state.terms.variance
    state.shape = measure_shape(
        curator, state.design, weights, variance, state.importance, state.usual_impurity, state.rows, most
    )


def _correct_shape(state: State, reading: Reading, drift: Array) -> None:
    due_to_drift = to_numpy(drift) / (to_numpy(state.doubt) + to_numpy(reading.noise))
    surprise = to_numpy(reading.gradient) - to_numpy(state.belief)
    correction = -due_to_drift[:, None] * surprise / to_numpy(state.stiffness)
    state.shape = learn_shape(state.shape, to_numpy(state.step), correction)


def _consult(network: Weights, state: State, reading: Reading, number: int) -> Advice:
    by_term, by_table, same_column = (
        like(observed, state.memory)
        for observed in (
            observe_terms(state, reading),
            observe_table(state, reading, number),
            state.terms.same_column,
        )
    )
    advice, state.memory = advise(network, by_term, by_table, state.memory, same_column)
    return advice


def _update_belief(state: State, reading: Reading, advice: Advice) -> None:
    xp = namespace(state.doubt)
    gain = sigmoid(xp.log(state.doubt / reading.noise) + 2 * advice.trust)
    state.belief = blend(state.belief, reading.gradient, gain[:, None])
    state.doubt = (1 - gain) ** 2 * state.doubt + gain**2 * reading.noise
    state.stiffness = like(state.base_stiffness * state.curve, gain) * xp.exp(0.7 * xp.tanh(advice.stiffness))


def _propose_step(state: State, advice: Advice, network: Weights) -> Array:
    """Newton's step, with each weight shrunk as far as its gradient is in doubt."""
    xp, terms, doubt = namespace(state.doubt), state.terms, state.doubt
    breadth = xp.exp(clamp(3 * advice.breadth + 2 * network["first_focus"][terms.kind] - 2.5, -12, 5))
    error = (doubt / like(terms.variance, doubt))[:, None] / state.stiffness + 1 / state.rows
    ridge = error * (like(terms.kind > 0, doubt) / breadth)[:, None]  # the constant is never shrunk
    expected = 0.1 * advice.lean[:, None] * like(state.rarity, doubt)
    force = state.belief - ridge * (state.weights - expected)
    step = newton_step(like(state.shape, doubt), state.stiffness, ridge + 1e-6, force)
    return step * 1.2 * sigmoid(advice.pace + advice.overall_pace + 0.3)[:, None]


def _take_step(curator: Asker, state: State, step: Array, probe_share: float) -> None:
    xp = namespace(step)
    overshoot, state.shape = probe_step(
        curator, state.design, state.shape, constant(step), state.rows, probe_share
    )
    step = step / overshoot
    bent = like(state.shape, step) @ step
    damping = xp.sqrt(1 + clamp((bent * step).sum(), low=0.0) / state.classes / 2)
    state.step = step / damping
    state.weights, state.belief = state.weights + state.step, state.belief - bent / damping * state.stiffness


def _follow_advice(state: State, advice: Advice, network: Weights) -> None:
    """Updates the running average, and chooses the next question."""
    xp = namespace(state.weights)
    state.average = blend(state.average, state.weights, sigmoid(2 * advice.recency + 0.5)[:, None])
    state.log_focus = network["first_focus"][state.terms.kind] + 2.5 * xp.tanh(advice.focus)
    state.clip, state.boldness = FIRST_CLIP * xp.exp(1.5 * xp.tanh(advice.clip)), sigmoid(2 * advice.boldness)


def _fall_back(state: State, base_rate: Array, sure_rows: float, mu: float) -> None:
    """With almost no signal, or almost no rows, the model gives way to the base rate."""
    evidence = sure_rows * min(mu, 1.0)
    trust = evidence**2 / (evidence**2 + (4 * state.classes) ** 2)
    only_constant = like(np.eye(len(state.terms), 1), base_rate) * base_rate
    state.average = blend(only_constant, state.average, trust)
