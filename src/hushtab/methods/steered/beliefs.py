"""What the true gradient is believed to be: noisy readings, merged by a Kalman filter."""

from hushtab.arrays import Array, Floats, blend, clamp, constant, like, namespace, sigmoid, to_numpy
from hushtab.methods.steered.curvature import learn_shape
from hushtab.methods.steered.network import Advice
from hushtab.methods.steered.questions import Fitting, Gradient, Scales, smooth_clip
from hushtab.methods.steered.state import Reading, State
from hushtab.privacy.queries import Asker
from hushtab.privacy.rowwise import snap_scale

_SCALES_PART = 0.03  # of a reading's share


def read_gradient(curator: Asker, state: State, share: Array) -> Reading:
    """Asks for the clipped gradient, and undoes the focus and the clipping. Updates the mean curvature."""
    focus = snap_scale(_normalised(state.log_focus, state.terms.variance))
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


def add_drift(state: State, reading: Reading) -> Array:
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


def correct_shape(state: State, reading: Reading, drift: Array) -> None:
    due_to_drift = to_numpy(drift) / (to_numpy(state.doubt) + to_numpy(reading.noise))
    surprise = to_numpy(reading.gradient) - to_numpy(state.belief)
    correction, weight = -due_to_drift * surprise / to_numpy(state.stiffness), state.axes.curvatures**0.5
    state.shape = learn_shape(state.shape, to_numpy(state.step) * weight, correction * weight)


def update_belief(state: State, reading: Reading, advice: Advice) -> None:
    xp = namespace(state.doubt)
    gain = sigmoid(xp.log(state.doubt / reading.noise) + 2 * advice.trust[:, None])
    state.belief = blend(state.belief, reading.gradient, gain)
    state.doubt = (1 - gain) ** 2 * state.doubt + gain**2 * reading.noise
    state.firmness = state.base_stiffness * state.curve * xp.exp(0.7 * xp.tanh(advice.stiffness))
