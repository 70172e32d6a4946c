"""Muon (Jordan et al., 2024) in float32. PyTorch's own computes in bfloat16, five times slower on most CPUs."""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.95
_WEIGHT_DECAY = 0.05
_QUINTIC = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 4


def orthogonalise(matrix: Tensor) -> Tensor:
    """Push every singular value towards one, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    linear, cubic, quintic = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


class Muon(torch.optim.Optimizer):
    """Steps are scaled to the size of AdamW's, so that one learning rate serves both."""

    def __init__(self, matrices: Iterable[Tensor]) -> None:
        super().__init__(matrices, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        for weight in self.param_groups[0]["params"]:
            velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
            velocity.lerp_(weight.grad, 1 - _MOMENTUM)
            direction = orthogonalise(weight.grad.lerp(velocity, _MOMENTUM))
            weight.mul_(1 - rate * _WEIGHT_DECAY).sub_(direction, alpha=rate * 0.2 * max(weight.shape) ** 0.5)
