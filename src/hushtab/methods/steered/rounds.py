"""The rounds: a noisy gradient, a Kalman estimate of the true one, and a damped Newton step.

Every choice follows from noisy answers, so the shares of mu squared add, by fully adaptive composition.
The same lines run on NumPy to release, and on PyTorch to pretrain the network that steers them.
"""

from collections.abc import Callable

import numpy as np

from hushtab.arrays import Array, blend, constant, like, namespace, sigmoid, to_numpy
from hushtab.methods.steered.beliefs import add_drift, correct_shape, read_gradient, update_belief
from hushtab.methods.steered.curvature import GRAM_SHARE, measure_shape
from hushtab.methods.steered.moves import move
from hushtab.methods.steered.network import Advice, Weights, advise
from hushtab.methods.steered.observations import observe_table, observe_terms
from hushtab.methods.steered.state import FIRST_CLIP, Reading, State
from hushtab.preprocess.basis import Basis
from hushtab.privacy.queries import Asker

_PAIRS_ROUND = 3
_LEAST_SIGNAL_FOR_GRAM, _SIGNAL_A_TERM_FOR_GRAM = 250, 15
_ROUNDS_AFTER_DECIDING = 4  # what to keep back
_PROBE_PART = 0.04  # of each round's share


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
    reading = read_gradient(curator, state, share * (1 - _PROBE_PART))
    drift = add_drift(state, reading)
    if in_gram:
        _remeasure_shape(curator, state, in_gram)
    elif number:
        correct_shape(state, reading, drift)
    advice = _consult(network, state, reading, number)
    update_belief(state, reading, advice)
    move(curator, state, advice, network, _PROBE_PART * float(to_numpy(share)))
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


def _remeasure_shape(curator: Asker, state: State, most: int) -> None:
    weights, variance = constant(state.by_class(state.weights)), state.terms.variance
    state.shape = measure_shape(
        curator, state.design, weights, variance, state.importance, state.usual_impurity, state.rows, most
    )


def _consult(network: Weights, state: State, reading: Reading, number: int) -> Advice:
    observed = observe_terms(state, reading), observe_table(state, reading, number), state.terms.same_column
    advice, state.memory = advise(network, *observed, state.memory)
    return advice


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
