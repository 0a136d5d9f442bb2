"""Gymnasium's vector environments, in any of their autoreset modes."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from operator import itemgetter
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from rlzoo.environment import SUCCESS, EnvActions, Envs, Step
from rlzoo.envs import gym_contract
from rlzoo.envs.gym_batch import GymOptions, episode_measures
from rlzoo.errors import ConfigError
from rlzoo.spaces import MASK, SUPPORTED, Arrays, Spaces, allocate, flat_obs, flat_spaces, map_leaves

Info = Mapping[str, Any]


class VectorEnvs(Envs):
    """One or more vector environments of the same size, side by side.

    In NEXT_STEP mode, an environment spends the step after its episode on its reset, while the others go on. Unless it
    can be reset alone, that step is marked as not `active`, so nothing learns from it or counts it.
    """

    follows_plans = False

    def __init__(self, vectors: Sequence[VectorEnv], options: GymOptions) -> None:
        first = vectors[0]
        self.vectors = vectors
        self.options = options
        self.num_envs = len(vectors) * first.num_envs
        self.obs_spaces = flat_spaces(first.single_observation_space)
        self.action_space = first.single_action_space
        self.steps_per_second = first.metadata.get("render_fps") or self.steps_per_second
        self.mode = _autoreset_mode(first)
        self.idles = self.mode == AutoresetMode.NEXT_STEP

        self._rows = [slice(start, start + first.num_envs) for start in range(0, self.num_envs, first.num_envs)]
        self._entries: Spaces = {name: space for name, space in self.obs_spaces.items() if isinstance(space, SUPPORTED)}
        self._obs = {name: np.zeros_like(rows) for name, rows in allocate(self._entries, self.num_envs).items()}
        self._final_obs = deepcopy(self._obs)
        self._ended = np.zeros(self.num_envs, bool)  # in the step before

    def reset(self, seeds: Sequence[int]) -> Arrays:
        for vector, rows in zip(self.vectors, self._rows, strict=True):
            own = [int(seed) for seed in seeds[rows]]
            takes_a_list = isinstance(vector.unwrapped, SyncVectorEnv | AsyncVectorEnv)  # others take one number
            seed: Any = own if takes_a_list else own[0]
            obs, info = vector.reset(seed=seed, options=deepcopy(self.options.reset_options))
            if MASK in info and MASK not in self.obs_spaces:
                raise ConfigError(
                    f"A VectorEnv's info['{MASK}'] is not read. Put the mask in the observation, or pass a factory "
                    "of one environment."
                )
            self._store(obs, rows)
        self._ended[:] = False
        return self._obs

    def step(self, actions: EnvActions) -> Step:
        reward = np.empty(self.num_envs)
        terminated = np.empty(self.num_envs, bool)
        truncated = np.empty(self.num_envs, bool)
        measures: dict[int, dict[str, Any]] = {}
        for vector, rows in zip(self.vectors, self._rows, strict=True):
            obs, reward[rows], terminated[rows], truncated[rows], info = vector.step(
                map_leaves(itemgetter(rows), actions)
            )
            self._store(obs, rows)
            ended = terminated[rows] | truncated[rows]
            if ended.any():
                measures |= self._end_episodes(vector, rows, ended, info)
        finished = terminated | truncated
        step = Step(self._obs, reward, terminated, truncated & ~terminated, finished, self._final_obs, measures)
        if self.idles:
            step.active = ~self._ended
            step.reward[self._ended] = 0
            step.terminated |= self._ended  # so that memories are cleared again, ahead of the true first observation
            self._ended = finished
        return step

    def _end_episodes(self, vector: VectorEnv, rows: slice, ended: np.ndarray, info: Info) -> dict[int, dict[str, Any]]:
        """Keep the final observations, restart what waits for that, and return the episodes' measures."""
        same_step = self.mode == AutoresetMode.SAME_STEP
        if same_step and "final_obs" not in info:
            gym_contract.refuse("a VectorEnv in SAME_STEP mode must give info['final_obs']", list(info))
        last_info = info.get("final_info", info) if same_step else info
        keys = self.options.info_keys
        measures = {}
        for index in ended.nonzero()[0].tolist():
            row = rows.start + index
            if same_step:
                final = flat_obs(map_leaves(itemgetter(index), info["final_obs"]), self._entries)
            else:
                final = {name: batch[row] for name, batch in self._obs.items()}
            for name, entry in final.items():
                gym_contract.store(entry, self._final_obs[name], row, name)
            measures[row] = episode_measures(_info_of_one(last_info, index, [*keys, SUCCESS]), keys)
        if self.mode == AutoresetMode.DISABLED:
            obs, _ = vector.reset(options=deepcopy(self.options.reset_options or {}) | {"reset_mask": ended})
            self._store(obs, rows, ended)
        return measures

    def _store(self, obs: Any, rows: slice, where: np.ndarray | slice = slice(None)) -> None:
        for name, entry in flat_obs(obs, self._entries).items():
            batch = self._obs[name][rows]
            if np.shape(entry) != batch.shape:
                gym_contract.refuse(f"a VectorEnv's '{name}' must have the shape {batch.shape}", np.shape(entry))
            batch[where] = np.asarray(entry)[where]

    def render(self) -> np.ndarray:
        first = self.vectors[0]
        pictures: Any = first.render() if first.render_mode == "rgb_array" else None
        return super().render() if pictures is None or pictures[0] is None else np.array(pictures[0])

    def close(self) -> None:
        for vector in self.vectors:
            vector.close()


def _autoreset_mode(vector: VectorEnv) -> AutoresetMode:
    """Return the mode in which to drive it. The attribute comes first, as classes share one `metadata`."""
    mode = getattr(vector.unwrapped, "autoreset_mode", None) or vector.metadata.get("autoreset_mode")
    mode = AutoresetMode(mode or AutoresetMode.NEXT_STEP)
    # A reset by hand takes the place of its own, but only with shared memory, and wrappers would not expect it.
    resets_alone = type(vector) is AsyncVectorEnv and vector.shared_memory
    return AutoresetMode.DISABLED if mode == AutoresetMode.NEXT_STEP and resets_alone else mode


def _info_of_one(info: Info, index: int, keys: Sequence[str]) -> dict[str, Any]:
    """Gymnasium marks under `_key` which environments gave `key`."""
    return {key: info[key][index] for key in keys if key in info and (f"_{key}" not in info or info[f"_{key}"][index])}
