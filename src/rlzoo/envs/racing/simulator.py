"""A batch of races: repeated actions, shaping, and stacks of frames. Only the last frame of a repeat is drawn."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from gymnasium.spaces import Box

from rlzoo.environment import Envs, Step
from rlzoo.envs.level_queue import LevelQueue
from rlzoo.envs.racing import view
from rlzoo.envs.racing.config import RacingConfig
from rlzoo.envs.racing.level import GOAL
from rlzoo.envs.racing.race import FPS, Race
from rlzoo.envs.racing.scenery import new_canvas
from rlzoo.envs.racing.shaping import Shaping
from rlzoo.envs.racing.track import Track
from rlzoo.levels import Levels
from rlzoo.spaces import BARE, Arrays

SIZE = 96
CROPPED = np.s_[:84, 6:90]


class Races(Envs):
    action_space = Box(np.float32([-1, 0, 0]), np.float32([1, 1, 1]))  # type: ignore[arg-type]  # steering, gas, brake

    def __init__(self, config: RacingConfig, queue: LevelQueue, track: Callable[[np.ndarray], Track], limit: int):
        self.config = config
        self.queue = queue
        self.track = track
        self.limit = limit  # in frames
        self.num_envs = len(queue.seeds)
        self.steps_per_second = FPS / config.repeat
        self.races: dict[int, Race] = {}
        self.shapings: dict[int, Shaping] = {}
        self.canvas = new_canvas(SIZE, SIZE)

        frame = self._processed(np.zeros((SIZE, SIZE, 3), np.uint8))
        shape = (config.stack, *frame.shape)
        self.obs_spaces = {BARE: Box(0, 255, shape, np.uint8)}
        self.stacks = np.zeros((self.num_envs, *shape), np.uint8)
        self.final_stacks = np.zeros_like(self.stacks)

    def follow(self, levels: Levels) -> None:
        self.queue.follow(levels)

    def reset(self, seeds: Sequence[int]) -> Arrays:
        self.queue.reseed(seeds)
        for index in range(self.num_envs):
            self._begin(index)
        return {BARE: self.stacks}

    def step(self, actions: np.ndarray) -> Step:
        reward = np.zeros(self.num_envs)
        shaped_reward = np.zeros(self.num_envs)
        terminated = np.zeros(self.num_envs, bool)
        truncated = np.zeros(self.num_envs, bool)
        for index, action in enumerate(actions.tolist()):
            race = self.races[index]
            rewards, over = self._repeat(race, action)
            frame = self._draw(race)
            out_of_time = race.frames >= self.limit
            reward[index] = sum(rewards)
            if shaping := self.shapings.get(index):
                rewards = shaping(rewards, frame, ended=over or out_of_time)
                over |= shaping.stuck
            bound = self.config.clip_frame_reward
            shaped_reward[index] = np.clip(rewards, -bound, bound).sum() if bound else sum(rewards)

            stack = self.stacks[index]
            stack[:-1] = stack[1:]
            stack[-1] = self._processed(frame)
            if over or out_of_time:
                terminated[index] = over
                truncated[index] = not over
                self.final_stacks[index] = stack
                self._begin(index)
        obs = {BARE: self.stacks}
        final_obs = {BARE: self.final_stacks}
        return Step(obs, reward, terminated, truncated, terminated | truncated, final_obs, shaped_reward=shaped_reward)

    def _repeat(self, race: Race, action: list[float]) -> tuple[list[float], bool]:
        """Hold an action for the frames of one step. Return each frame's reward, and whether the race is over."""
        rewards: list[float] = []
        over = False
        while not over and len(rewards) < self.config.repeat and race.frames < self.limit:
            reward, over = race.drive(*action)
            rewards.append(reward)
        return rewards, over

    def _begin(self, index: int) -> None:
        if index in self.races:
            self.races[index].close()
        level = self.queue.take(np.array([index]))[0]
        self.races[index] = Race(self.track(level), int(level[GOAL]), self.config.goal_bins)
        self.stacks[index] = self._processed(self._draw(self.races[index]))
        if self.config.shaping and not self.config.goal_bins:
            self.shapings[index] = Shaping(self.config.grass_above)

    def _draw(self, race: Race, canvas: np.ndarray | None = None) -> np.ndarray:
        canvas = self.canvas if canvas is None else canvas
        return view.draw(canvas, race, follow_velocity=self.config.camera == "velocity")

    def _processed(self, frame: np.ndarray) -> np.ndarray:
        frame = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) if self.config.grayscale else frame
        return frame[CROPPED] if self.config.crop else frame

    def render(self) -> np.ndarray:
        return self._draw(self.races[0], new_canvas(320, 400))

    def close(self) -> None:
        while self.races:
            self.races.popitem()[1].close()
