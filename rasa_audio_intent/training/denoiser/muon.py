"""Muon (Jordan et al., 2024) for convolutions and Adam for the rest."""

from collections.abc import Iterable

import torch

_MOMENTUM = 0.95
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_NEWTON_SCHULZ_ITERATIONS = 5
# Approximately the RMS of Adam's updates, so that both can use the same learning rate.
_STEP_RMS = 0.2


class Muon(torch.optim.Adam):
    def __init__(
        self, parameters: Iterable[torch.Tensor], learning_rate: float, precision: torch.dtype = torch.float32
    ) -> None:
        super().__init__(parameters, learning_rate)
        self._precision = precision

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for kernel in (parameter for parameter in group["params"] if parameter.dim() > 1):
            # Adam skips a parameter whose gradient is None.
            gradient, kernel.grad = kernel.grad, None
            state = self.state[kernel]
            if not state:
                # Adam cannot load a state that has no step count.
                state.update(momentum=torch.zeros_like(kernel), step=torch.zeros(()))
            nesterov_update = gradient.lerp(state["momentum"].lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
            step_size = group["lr"] * _STEP_RMS * max(nesterov_update.shape) ** 0.5
            kernel.sub_(
                _orthogonalize_matrix(nesterov_update.to(self._precision)).reshape(kernel.shape), alpha=step_size
            )
        super().step()


def _orthogonalize_matrix(matrix: torch.Tensor) -> torch.Tensor:
    """Return `matrix` with each singular value moved close to 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalize_matrix(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(_NEWTON_SCHULZ_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
