"""CUDA graphs, which launch a whole pass of a policy at once. Launches cost more than a small network's kernels."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from rlzoo.networks.policy import Policy
from rlzoo.unroll import Obs

WARM_UP_PASSES = 3  # before capture, for cuDNN to choose its kernels


class GraphedPolicy:
    """Stands in for a feed-forward policy in a learner. Its outputs last until the next call with the same shapes."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._passes: dict[torch.Size, Any] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._policy, name)

    def __call__(self, obs: Obs, state: Tensor, resets: Tensor) -> tuple[Tensor, Tensor]:
        if not torch.is_grad_enabled():
            return self._policy(obs, state, resets)
        entries = tuple(obs.values())
        shape = entries[0].shape
        if shape not in self._passes:
            module, example = _Pass(self._policy, list(obs), state, resets), tuple(x.clone() for x in entries)
            self._passes[shape] = torch.cuda.make_graphed_callables(module, example, WARM_UP_PASSES)
        return self._passes[shape](*entries)


class _Pass(nn.Module):
    """A policy as a module of tensors alone. Without a core, `state` and `resets` are never read."""

    def __init__(self, policy: Policy, names: list[str], state: Tensor, resets: Tensor) -> None:
        super().__init__()
        self.policy, self.names, self.unread = policy, names, (state, resets)

    def forward(self, *entries: Tensor) -> tuple[Tensor, Tensor]:
        return self.policy(dict(zip(self.names, entries, strict=True)), *self.unread)


def graphed_step(policy: Policy, obs: Obs, state: Tensor) -> Callable[[Obs, Tensor], tuple[Tensor, Tensor]]:
    """Return an acting policy's `step`, for arguments shaped like these. They become the graph's own inputs."""
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(WARM_UP_PASSES):
            policy.step(obs, state)
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(graph):
        features, next_state = policy.step(obs, state)

    def step(new_obs: Obs, new_state: Tensor) -> tuple[Tensor, Tensor]:
        for name, entry in obs.items():
            entry.copy_(new_obs[name])
        state.copy_(new_state)
        graph.replay()
        return features.clone(), next_state.clone()

    return step
