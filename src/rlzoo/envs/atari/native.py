"""Atari on ALE's native vector environment: the fast path."""

from collections.abc import Sequence

import numpy as np
from ale_py.vector_env import AtariVectorEnv
from gymnasium.vector import AutoresetMode

from rlzoo.environment import Envs, Step
from rlzoo.envs.atari.config import AtariConfig, AtariFrames
from rlzoo.spaces import BARE, Arrays


class NativeAtari(Envs):
    def __init__(self, config: AtariConfig, frames: AtariFrames, num_envs: int, threads: int = 1) -> None:
        self.ale = AtariVectorEnv(
            config.game,
            num_envs,
            batch_size=0,
            num_threads=min(threads, num_envs),
            thread_affinity_offset=-1,
            autoreset_mode=AutoresetMode.SAME_STEP,
            max_num_frames_per_episode=config.max_frames,
            repeat_action_probability=config.sticky_actions,
            full_action_space=config.full_action_space,
            continuous=False,
            img_height=frames.size[0],
            img_width=frames.size[1],
            grayscale=frames.grayscale,
            stack_num=frames.stack,
            frameskip=frames.frame_skip,
            maxpool=frames.max_pool and frames.frame_skip > 1,
            noop_max=frames.noop_max,
            use_fire_reset=frames.fire,
            reward_clipping=False,  # it would hide the score
            episodic_life=False,  # it would restart the whole game
            life_loss_info=False,  # it would give `terminated` two meanings
        )
        self.num_envs = num_envs
        self.life_ends_episode = frames.life_ends_episode
        self.obs_spaces = {BARE: frames.space}
        self.action_space = self.ale.single_action_space
        self.action_count = int(self.ale.single_action_space.n)

    def reset(self, seeds: Sequence[int]) -> Arrays:
        obs, info = self.ale.reset(seed=np.asarray(seeds))
        self.lives = info["lives"]
        return {BARE: obs}

    def step(self, actions: np.ndarray) -> Step:
        if actions.min() < 0 or actions.max() >= self.action_count:  # the native code would hang
            raise ValueError(f"actions must be from 0 to {self.action_count - 1}, got {actions}")
        obs, reward, terminated, truncated, info = self.ale.step(actions)
        finished = terminated | truncated
        truncated = truncated & ~terminated
        if self.life_ends_episode:
            # Where a game finished, `lives` already describes the next one.
            lost_life = (info["lives"] < self.lives) & (info["lives"] > 0) & ~finished
            terminated = terminated | lost_life
            self.lives = info["lives"]
        final_obs = {BARE: info["final_obs"]} if "final_obs" in info else None
        return Step({BARE: obs}, reward, terminated, truncated, finished, final_obs)

    def close(self) -> None:
        vars(self).pop("ale", None)  # its threads end only when it is dropped
