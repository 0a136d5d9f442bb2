"""Rules that treat all the weights as one vector, in plain torch. They are captured along with the gradient."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rlzoo.optim.optimizer import Optimizer
from rlzoo.optim.rule_state import RuleState

Number = float | Tensor  # a tensor where the step is captured, which would keep a Python number as it was


class Flat(Optimizer):
    """A subclass supplies the numbers that change from step to step, and the change to the weights."""

    @abstractmethod
    def moments(self) -> list[str]:
        """Return the names of what it keeps for each weight, as torch's own rule names them. Each starts at 0."""

    def numbers(self, count: int) -> Sequence[float]:
        """Return what `change` needs of the rate, and of the step's number, which counts from 1."""
        return [self.lr]

    @abstractmethod
    def change(self, gradient: Tensor, moments: dict[str, Tensor], *numbers: Number) -> Tensor:
        """Update the moments in place, and return what to take from the weights."""

    @property
    def traceable(self) -> bool:
        """A subclass from elsewhere may have a rule of torch's, or read the rate in Python."""
        return type(self).__module__.startswith("rlzoo.")

    def _capture_afresh(self) -> None:
        self._moments: dict[str, Tensor] | None = None
        super()._capture_afresh()

    def begin_step(self) -> None:
        if not isinstance(self.rule, RuleState):
            return
        if self._moments is None:
            self._join_state()
        self._first_state["step"] += 1  # the others' are brought up to date only when they are saved
        numbers = self.numbers(self._first_state["step"])
        if not self.capture.is_on:
            self._numbers = numbers
        elif self._held.is_cpu:
            self._held_array[:] = numbers
        else:
            for held, number in zip(self._held, numbers, strict=True):
                held.fill_(number)

    def _join_state(self) -> None:
        """Make each parameter's state a view of one vector, and keep whatever was loaded into it."""
        states = [self.rule.state[parameter] for parameter in self.parameters]
        self._first_state = states[0]
        self._first_state["step"] = int(states[0].get("step", 0))
        self._moments = {name: torch.zeros_like(self.shards.flat_gradient) for name in self.moments()}
        for name, flat in self._moments.items():
            for state, view in zip(states, self.shards.by_parameter(flat), strict=True):
                state[name] = view.copy_(state[name]) if name in state else view
        self._held = self.shards.flat_gradient.new_zeros(len(self.numbers(1)))
        self._held_array: Any = self._held.numpy() if self._held.is_cpu else None

    def descend(self) -> None:
        if self._moments is None:  # a subclass has a `make_rule` of its own
            super().descend()
            return
        gradient = self.shards.flat_gradient
        if self.config.weight_decay:
            weights = torch.cat([parameter.reshape(-1) for parameter in self.parameters])
            gradient = gradient.add(weights, alpha=self.config.weight_decay)
        numbers = self._held.unbind() if self.capture.is_on else self._numbers
        torch._foreach_sub_(self.parameters, self.shards.by_parameter(self.change(gradient, self._moments, *numbers)))

    def state_dict(self) -> dict[str, Any]:
        if self._moments is not None:
            for parameter in self.parameters:
                self.rule.state[parameter]["step"] = self._first_state["step"]
        return super().state_dict()
