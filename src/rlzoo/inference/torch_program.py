"""A policy as a `torch.export` program, which needs only torch to act."""

import io
import json
from typing import Any

import torch
from torch import Tensor, nn

from rlzoo.inference.tracing import (
    DESCRIPTION,
    EXAMPLE_ROWS,
    action_parts,
    describe_space,
    describe_state,
    example_obs,
    trace,
)
from rlzoo.networks.acting import Acting
from rlzoo.unroll import Obs


def as_torch_program(policy: Acting, notes: dict[str, Any]) -> bytes:
    """Return the contents of a .pt2 file, with `notes` added to its description."""
    uniform = torch.zeros(EXAMPLE_ROWS, *policy.noise_shape, dtype=torch.float64, device=policy.device)
    program = trace(_Sampler(policy), (example_obs(policy), policy.initial_state(EXAMPLE_ROWS), uniform))
    file = io.BytesIO()
    torch.export.save(program, file, extra_files={DESCRIPTION: json.dumps(_describe(policy) | notes, indent=2)})
    return file.getvalue()


class _Sampler(nn.Module):
    """Chooses an action of the environment's from numbers in (0, 1). A row of zeros gives the greedy one."""

    def __init__(self, policy: Acting) -> None:
        super().__init__()
        self.policy = policy

    def forward(self, obs: Obs, state: Tensor, uniform: Tensor) -> tuple[Any, Tensor]:
        policy = self.policy
        for entry in obs.values():  # pixels that had been scaled to floats would be scaled again
            torch.ops.aten._assert_tensor_metadata(entry, dtype=entry.dtype)
        noise = torch.where(uniform > 0, policy.noise(uniform), 0).to(policy.dtype)
        action, _, next_state = policy.act(obs, state, noise)
        if not policy.zero_noise_is_greedy:
            is_greedy = (uniform == 0).flatten(1).all(1, keepdim=True)
            action = torch.where(is_greedy, policy.act(obs, state, noise, greedy=True).action, action)
        return policy.actions.to_env(action), next_state


def _describe(policy: Acting) -> dict[str, Any]:
    """Return the inputs and the action, each without its batch axis."""
    return {
        "call": "action, state = program(obs, state, uniform)",
        "obs": {name: describe_space(space) for name, space in policy.acting_spaces.items()},
        "state": describe_state(policy),
        "uniform": {"shape": policy.noise_shape, "dtype": "float64"},
        **{name: describe_space(part) for name, part in action_parts(policy.action_space).items()},
        "device": policy.device.type,
    }
