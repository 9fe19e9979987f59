"""SOAP (Vyas and others, arXiv 2409.11321): Adam in the eigenbasis of each weight matrix's gradients.

Beside the cost of differentiating through a fit, the rotations are free.
"""

from collections.abc import Iterable
from typing import Any

import torch

_MOMENTUM, _DECAY, _EPSILON = 0.9, 0.99, 1e-8  # as in Adam; `_DECAY` also averages the gradients' covariances
_STEPS_BETWEEN_REFRESHES = 5


class Soap(torch.optim.Optimizer):
    """For matrices and vectors. A vector is taken as a matrix of one column."""

    def __init__(self, parameters: Iterable[torch.Tensor]) -> None:
        super().__init__(parameters, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    update = _update(self.state[parameter], parameter.grad.reshape(len(parameter), -1))
                    parameter -= group["lr"] * update.reshape(parameter.shape)


def _update(state: dict[str, torch.Tensor], gradient: torch.Tensor) -> torch.Tensor:
    covariances = {"left": gradient @ gradient.T, "right": gradient.T @ gradient}
    if not state:
        state.update(step=torch.tensor(0.0), mean=0 * gradient, square=0 * gradient)
        for side, covariance in covariances.items():
            state[side], state[f"{side}_basis"] = 0 * covariance, torch.eye(len(covariance)).to(gradient)
    state["step"] += 1
    step, left, right = int(state["step"]), state["left_basis"], state["right_basis"]
    state["mean"].lerp_(gradient, 1 - _MOMENTUM)
    state["square"].lerp_((left.T @ gradient @ right) ** 2, 1 - _DECAY)
    mean, square = state["mean"] / (1 - _MOMENTUM**step), state["square"] / (1 - _DECAY**step)
    update = left @ (left.T @ mean @ right / (square.sqrt() + _EPSILON)) @ right.T
    for side, covariance in covariances.items():
        state[side].lerp_(covariance, 1 - _DECAY)
        if step % _STEPS_BETWEEN_REFRESHES == 0:
            state[f"{side}_basis"] = torch.linalg.eigh(state[side].double()).eigenvectors.to(gradient)
    # The squares follow the bases as they turn, taking the old directions to be uncorrelated.
    state["square"] = (
        (state["left_basis"].T @ left) ** 2 @ state["square"] @ (right.T @ state["right_basis"]) ** 2
    )
    return update
