"""A batch of Gymnasium environments, stepped in turn."""

import logging
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import field
from operator import itemgetter
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rlzoo.environment import SUCCESS, EnvActions, Envs, Step
from rlzoo.envs import gym_contract
from rlzoo.envs.gym_contract import PLAIN_FLAGS, PLAIN_NUMBERS
from rlzoo.envs.level_queue import LevelQueue
from rlzoo.envs.text_picture import text_picture
from rlzoo.errors import ConfigError
from rlzoo.levels import Levels
from rlzoo.schema import Count, Fixed, settings
from rlzoo.spaces import (
    BARE,
    MASK,
    SUPPORTED,
    Arrays,
    Spaces,
    allocate,
    count_choices,
    flat_mask,
    flat_obs,
    flat_spaces,
    map_leaves,
)

log = logging.getLogger(__name__)

MASK_METHOD = "action_masks"  # as sb3-contrib's MaskablePPO calls it

Info = Mapping[str, Any]


@settings
class GymOptions:
    kwargs: dict[str, Any] = field(default_factory=dict)  # arguments for the environment's constructor
    max_episode_steps: Count | None = None  # the time limit; null keeps the registered one
    # Gymnasium wrappers, innermost first. Each is a name, or {_target_: NAME} with its arguments beside it.
    wrappers: list[str | dict[str, Any]] = field(default_factory=list)
    reset_options: dict[str, Any] | None = None  # the options that are passed to every reset
    # The numbers in an episode's last info that become curves, and columns of episodes.csv. `is_success` always does.
    info_keys: Fixed[list[str]] = field(default_factory=list)


def random_seeds(rng: np.random.Generator, count: int) -> Levels:
    return rng.integers(2**31, size=(count, 1))


def action_of_each(actions: EnvActions, count: int) -> Sequence[Any]:
    """Split a batch of `count` actions into one for each environment, in the form that its `step` takes."""
    if isinstance(actions, dict | tuple):
        return [map_leaves(itemgetter(index), actions) for index in range(count)]
    return actions


def episode_measures(info: Info, keys: Sequence[str]) -> dict[str, float]:
    """Return the numbers under `keys` in an episode's last info, and its success if that is a number or a flag."""
    measures = {key: _number(key, info[key]) for key in keys if key in info}
    success = info.get(SUCCESS)
    if isinstance(success, int | float | np.generic | np.ndarray):
        success = np.asarray(success)
        if success.size == 1 and success.dtype.kind in "biuf":
            measures[SUCCESS] = float(success.item())
    return measures


class GymEnvs(Envs):
    """Gymnasium's own vector classes are slower, and by default pass off each reset as a step."""

    def __init__(self, make: Callable[[], gymnasium.Env], num_envs: int, options: GymOptions | None = None) -> None:
        self.envs = [make() for _ in range(num_envs)]
        self.num_envs = num_envs
        self.options = options or GymOptions()
        self.queue = LevelQueue(random_seeds, num_envs)

        first = self.envs[0]
        observation_space = gym_contract.space_of(first, "observation_space")
        self.obs_spaces = flat_spaces(observation_space)
        self.action_space = gym_contract.space_of(first, "action_space")
        self.steps_per_second = first.metadata.get("render_fps") or self.steps_per_second

        self._is_one_array = isinstance(observation_space, SUPPORTED)
        # Other entries are refused by the policy, unless a wrapper has dropped them by then.
        self._entries: Spaces = {name: space for name, space in self.obs_spaces.items() if isinstance(space, SUPPORTED)}
        self._obs = _zeros(self._entries, num_envs)
        self._final_obs = _zeros(self._entries, num_envs)
        self._adds_mask = False  # whether the mask is fetched from beside the observation
        self._mask_methods = [_mask_method(env) for env in self.envs]
        self._first_info: Info = {}
        self._infos_checked = False

    def offers_mask(self) -> bool:
        return super().offers_mask() or self._has_mask_beside()

    def use_mask(self, entry: str) -> None:
        super().use_mask(entry)
        choices = count_choices(self.action_space)
        if entry == MASK and choices and not super().offers_mask() and self._has_mask_beside():
            self.obs_spaces[MASK] = spaces.MultiBinary(choices)
            for batch in (self._obs, self._final_obs):
                batch |= _zeros({MASK: self.obs_spaces[MASK]}, self.num_envs)
            self._adds_mask = True

    def _has_mask_beside(self) -> bool:
        if self._mask_methods[0]:
            return True
        self.reset(range(self.num_envs))  # all of them, so that none has a different past
        return MASK in self._first_info

    def follow(self, levels: Levels) -> None:
        self.queue.follow(levels)

    def begin(self, index: int, seed: int | None) -> tuple[Any, Info]:
        """Start an episode in one environment, and return its first observation and info."""
        if self.queue.planned:
            seed = self.queue.take(np.array([index])).item()
        return self.seeded_reset(index, seed, deepcopy(self.options.reset_options))

    def seeded_reset(self, index: int, seed: int | None, options: dict[str, Any] | None) -> tuple[Any, Info]:
        """Seed what `reset(seed=)` leaves out too: the spaces, and `np_random` if the seed is not passed on."""
        env = self.envs[index]
        if seed is not None:
            own, of_actions, of_observations = np.random.SeedSequence(seed).generate_state(3).tolist()
            env.unwrapped.np_random = np.random.default_rng(own)
            env.action_space.seed(of_actions)
            env.observation_space.seed(of_observations)
        return gym_contract.reset(env, seed, options)

    def reset(self, seeds: Sequence[int]) -> Arrays:
        for index, seed in enumerate(seeds):
            obs, self._first_info = self.begin(index, int(seed))
            self._store(obs, self._first_info, self._obs, index)
        return self._obs

    def step(self, actions: EnvActions) -> Step:
        """A small environment steps in microseconds, so the usual results pass through the loop without a call."""
        count = self.num_envs
        rewards = np.empty(count)
        flags = np.zeros(count, bool), np.zeros(count, bool), np.zeros(count, bool)
        step_infos: dict[int, Any] = {}
        step = Step(self._obs, rewards, *flags, self._final_obs, {}, step_infos)
        actions = action_of_each(actions, count)
        assert len(actions) == count, "each environment needs one action"
        rows = self._obs[BARE] if self._is_one_array and not self._adds_mask else None
        form = None if rows is None else (rows.dtype, rows.shape[1:])  # of an observation that needs only copying in
        info: Info
        for index, env in enumerate(self.envs):
            try:
                obs, reward, terminated, truncated, info = env.step(actions[index])
            except (TypeError, ValueError) as error:
                gym_contract.refuse_wrong_result(error)
                raise
            has_plain_flags = type(terminated) in PLAIN_FLAGS and type(truncated) in PLAIN_FLAGS
            if not (has_plain_flags and type(reward) in PLAIN_NUMBERS and type(info) is dict):
                reward, terminated, truncated = gym_contract.plain_outcome(reward, terminated, truncated, info)
            rewards[index] = reward
            step_infos[index] = info
            if terminated or truncated:
                obs, info = self._end_episode(step, index, obs, info, terminated=terminated)
            if rows is not None and type(obs) is np.ndarray and (obs.dtype, obs.shape) == form:
                rows[index] = obs
            else:
                self._store(obs, info, self._obs, index)
        return step

    def _end_episode(self, step: Step, index: int, obs: Any, info: Info, *, terminated: bool) -> tuple[Any, Info]:
        """Note in `step` how an episode ended, and return the next one's first observation and info."""
        assert step.info is not None
        assert step.whole_info is not None
        step.finished[index] = True
        step.info[index] = self._episode_info(info)
        # The info and the observation are copied before the reset, which may write to the same dictionary and array.
        step.whole_info[index] = dict(info)
        if terminated:
            step.terminated[index] = True
        else:
            step.truncated[index] = True
            self._store(obs, info, self._final_obs, index, is_final=True)
        return self.begin(index, None)

    def _episode_info(self, info: Info) -> dict[str, float]:
        keys = self.options.info_keys
        if not self._infos_checked:
            self._infos_checked = True
            for key in set(keys) - info.keys():
                log.warning("env.info_keys has %s, but an episode ended with only these: %s.", key, list(info))
            if MASK in info and MASK not in self._first_info and not self.mask_entry:
                log.warning("info['%s'] is not used, since `step` gives it but `reset` does not.", MASK)
        return episode_measures(info, keys)

    def _store(self, obs: Any, info: Info, batch: Arrays, index: int, *, is_final: bool = False) -> None:
        if self._is_one_array:
            gym_contract.store(obs, batch[BARE], index, BARE)
        else:
            for name, entry in flat_obs(obs, self._entries).items():
                gym_contract.store(entry, batch[name], index, name)
        if not self._adds_mask:
            return
        if method := self._mask_methods[index]:
            mask = method()
        elif MASK in info:
            mask = info[MASK]
        elif is_final:  # no action follows, so an environment may well say nothing
            mask = np.ones_like(batch[MASK][index])
        else:
            raise ConfigError(f"info['{MASK}'] must come with every reset and step, or with none.")
        batch[MASK][index] = flat_mask(mask, self.action_space)

    def render(self) -> np.ndarray:
        env = self.envs[0]
        if env.render_mode == "ansi":
            return text_picture(str(env.render()))
        picture: Any = env.render() if "rgb_array" in env.metadata.get("render_modes", ()) else None
        return super().render() if picture is None else np.array(picture)

    def close(self) -> None:
        for env in self.envs:
            env.close()


def _zeros(entries: Spaces, count: int) -> Arrays:
    return {name: np.zeros_like(rows) for name, rows in allocate(entries, count).items()}


def _mask_method(env: gymnasium.Env) -> Callable[[], Any] | None:
    method = env.get_wrapper_attr(MASK_METHOD) if env.has_wrapper_attr(MASK_METHOD) else None
    return method if callable(method) else None


def _number(key: str, value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ConfigError(f"env.info_keys takes numbers, but info['{key}'] is {value!r}.") from None
