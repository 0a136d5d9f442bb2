"""The memory of a rule that is not one of torch's."""

import copy
from collections import defaultdict
from typing import Any

from torch import Tensor


class RuleState:
    """Holds state for each parameter, in the form of a torch optimiser's. Making one of those takes 2 s of imports."""

    def __init__(self, parameters: list[Tensor]) -> None:
        self.parameters = list(parameters)
        self.state: dict[Tensor, dict[str, Any]] = defaultdict(dict)
        self.defaults: dict[str, Any] = {}
        self.param_groups: list[dict[str, Any]] = []

    def state_dict(self) -> dict[str, Any]:
        by_place = enumerate(self.state[parameter] for parameter in self.parameters)
        return {"state": {place: state for place, state in by_place if state}}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for place, state in saved["state"].items():
            parameter = self.parameters[place]
            self.state[parameter] = {name: _like(parameter, value) for name, value in state.items()}


def _like(parameter: Tensor, value: Any) -> Any:
    """Return a copy, on the parameter's device and in its precision, which may have changed since the save."""
    return value.to(parameter, copy=True) if isinstance(value, Tensor) else copy.deepcopy(value)
