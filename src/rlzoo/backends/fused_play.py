"""Acting and simulating several steps as one captured function, for tensor-native environments."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlzoo.environment.tensors import Episodes, TensorEnvs
from rlzoo.networks.acting import Acting, Record
from rlzoo.runtime.capturing.captured import Capture, Captured
from rlzoo.spaces import map_leaves
from rlzoo.unroll import Obs

MOST_STEPS = 8  # in one call. More would take longer to compile, and save little.
# A subclass with one of these of its own does more than its pure functions say, and fusing would leave that out.
_BYPASSED = ("reset", "step", "follow", "observations")


class Played(NamedTuple):
    """One step, or several with time first."""

    obs: Obs
    action: Tensor
    record: Record
    reward: Tensor
    terminated: Tensor
    truncated: Tensor
    reached: Tensor  # the environments' states, before any restart
    memory: Tensor  # the recurrent state that goes with those


class FusedPlay:
    def __init__(self, policy: Acting, envs: TensorEnvs, length: int, capture: Capture) -> None:
        self.policy = policy
        self.envs = envs
        self._is_pure = all(getattr(type(envs), name) is getattr(TensorEnvs, name) for name in _BYPASSED)
        self.steps = max(steps for steps in range(1, MOST_STEPS + 1) if length % steps == 0)
        # Uncompiled, these environments may step in NumPy, whose operations cost a fraction of torch's.
        self._captured = Captured(self._take_steps, "acting and simulating", capture.times(0.3 / self.steps))

    def play(self, memory: Tensor, noise: Tensor) -> tuple[Played, Tensor] | None:
        """Return an unroll for [T, B, ...] noise and the memory after it, or None if that cannot be captured."""
        envs = self.envs
        if not self._is_pure:
            return None

        def uploaded(array: np.ndarray) -> Tensor:
            return torch.from_numpy(array).contiguous().to(noise.device, non_blocking=True)

        envs.starts.reserve(len(noise))
        starts = uploaded(envs.starts.pool)
        episodes = map_leaves(uploaded, envs.episodes)
        memory = memory.contiguous()
        blank = torch.zeros(self.steps, envs.num_envs, envs.noise_size, dtype=torch.float64)
        run, _ = self._captured.runner_for((episodes, memory, starts, noise[: self.steps], blank))
        if not run:
            return None

        pieces = []
        uniforms = uploaded(envs.draw_noise(len(noise)))
        recorded_type = episodes.state.dtype
        for own_noise, uniform in zip(noise.split(self.steps), uniforms.split(self.steps), strict=True):
            inputs = (memory, starts, own_noise, uniform)
            if episodes.state.dtype == recorded_type:
                episodes, memory, played = run((episodes, *inputs), [*episodes, *inputs])
            else:  # a step may widen the first states, and compiled code would misread them
                episodes, memory, played = self._captured(episodes, *inputs)
            pieces.append(played)
        envs.episodes = map_leaves(lambda tensor: tensor.cpu().numpy(), episodes)
        return _joined(pieces, torch.cat), memory

    def _take_steps(
        self, episodes: Episodes, memory: Tensor, starts: Tensor, noise: Tensor, uniform: Tensor
    ) -> tuple[Episodes, Tensor, Played]:
        policy = self.policy
        envs = self.envs
        steps = []
        for t in range(self.steps):
            obs = envs.entries(episodes.state)
            action, record, memory = policy.act(obs, memory, noise[t])
            episodes, outcome = envs.move(episodes, policy.actions.to_env(action), uniform[t])
            steps.append(Played(obs, action, record, *outcome, memory))
            ended = outcome.terminated | outcome.truncated
            episodes = envs.restart(episodes, ended, starts)
            if policy.state_size:
                memory = memory.masked_fill(ended[:, None], 0)
        return episodes, memory, _joined(steps, torch.stack)


def _joined(parts: list[Played], join: Callable[[list[Tensor]], Tensor]) -> Played:
    def field(values: tuple) -> object:
        if isinstance(values[0], dict):
            return {name: join([value[name] for value in values]) for name in values[0]}
        return join(list(values))

    return Played(*map(field, zip(*parts, strict=True)))  # type: ignore[arg-type]
