"""How a round moves the weights: a Newton step that is shrunk, probed and damped."""

from hushtab.arrays import Array, Floats, clamp, constant, like, namespace, sigmoid, to_numpy
from hushtab.methods.steered.curvature import newton_step, probe_step
from hushtab.methods.steered.network import Advice, Weights
from hushtab.methods.steered.state import State
from hushtab.privacy.queries import Asker


def move(curator: Asker, state: State, advice: Advice, network: Weights, probe_share: float) -> None:
    breadth, ridge = _shrinkage(state, advice, network)
    _take_step(curator, state, _propose_step(state, advice, ridge), advice, probe_share)
    if state.classes > 2:
        _refit_axes(state, to_numpy(breadth), to_numpy(ridge))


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
