"""One thread's gradient of a loss, eager or captured."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rlzoo.optim.losses import Loss, StaticLoss, run_captured
from rlzoo.runtime.capturing import detour
from rlzoo.runtime.capturing.captured import Capture, Captured
from rlzoo.runtime.capturing.recording import is_recording
from rlzoo.unroll import Metrics

Gradients = Sequence[Tensor | None]  # None where the loss does not reach


class Gradient:
    """Calling it leaves in `flat` the gradient of `weight` times a loss, and returns the loss's metrics."""

    def __init__(self, parameters: list[Tensor]) -> None:
        self.parameters = parameters
        self.flat = parameters[0].new_zeros(sum(parameter.numel() for parameter in parameters))
        self.capture(Capture(), within_a_step=False, quietly=True)

    def capture(self, capture: Capture, *, within_a_step: bool, quietly: bool) -> None:
        """`within_a_step` says that a larger function is captured, which holds this one."""
        self._whole = None
        if capture.is_on and not within_a_step:
            self._whole = Captured(self._compute, "the gradient", capture)
        self._after_encoder = None
        if capture.is_on and capture.trusted and not capture.cuda_graphs:
            self._after_encoder = Captured(self._given_features, "the loss after the image encoder", capture)
        for captured in filter(None, (self._whole, self._after_encoder)):
            captured.has_said_why = quietly

    def expire(self) -> None:
        if self._whole:
            self._whole.expire()

    def __call__(self, loss: Loss, index: Tensor, weight: float) -> Metrics:
        return run_captured(self._whole, loss, index, weight) if self._whole else self._compute(loss, index, weight)

    def _compute(self, loss: Loss, index: Tensor, weight: float) -> Metrics:
        if self._after_encoder and isinstance(loss, StaticLoss) and not is_recording():
            metrics, gradients = self._around_the_encoder(self._after_encoder, loss, index, weight)
        else:
            metrics, gradients = _differentiated(loss(index), weight, self.parameters)
        pieces = (
            torch.zeros_like(x) if own is None else own for x, own in zip(self.parameters, gradients, strict=True)
        )
        torch.cat([piece.reshape(-1) for piece in pieces], out=self.flat)
        return metrics

    def _around_the_encoder(
        self, rest: Captured, loss: Loss, index: Tensor, weight: float
    ) -> tuple[Metrics, Gradients]:
        """Distinct patches have shapes that depend on the data, so they run eagerly, forwards and backwards."""
        try:
            with detour.stopping():
                return _differentiated(loss(index), weight, self.parameters)  # if it has no such encoder
        except detour.Reached as reached:
            features = reached.compute()
        args = (loss, index, weight, features.detach())
        run, tensors = rest.runner_for(args)
        if not run:
            self._after_encoder = None  # two passes would only cost time
        metrics, (*of_the_rest, of_features) = run(args, tensors) if run else rest.function(*args)
        if of_features is None or not features.requires_grad:
            return metrics, of_the_rest
        of_the_encoder = torch.autograd.grad(features, self.parameters, of_features, allow_unused=True)
        return metrics, list(map(_added, of_the_rest, of_the_encoder))

    def _given_features(self, loss: Loss, index: Tensor, weight: float, features: Tensor) -> tuple[Metrics, Gradients]:
        leaf = features.detach().requires_grad_()
        with detour.giving(leaf):
            return _differentiated(loss(index), weight, [*self.parameters, leaf])


def _differentiated(metrics: Metrics, weight: float, inputs: list[Tensor]) -> tuple[Metrics, Gradients]:
    seed = torch.full_like(metrics["loss"], weight)
    gradients = torch.autograd.grad(metrics["loss"], inputs, seed, allow_unused=True)
    return {name: value.detach() for name, value in metrics.items()}, gradients


def _added(first: Tensor | None, second: Tensor | None) -> Tensor | None:
    if first is None or second is None:
        return second if first is None else first
    return first + second
