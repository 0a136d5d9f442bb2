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

SIZE, CROPPED = 96, np.s_[:84, 6:90]


class Races(Envs):
    action_space = Box(np.float32([-1, 0, 0]), np.float32([1, 1, 1]))  # type: ignore[arg-type]  # steering, gas, brake

    def __init__(self, config: RacingConfig, queue: LevelQueue, track: Callable[[np.ndarray], Track], limit: int):
        self.config, self.queue, self.track, self.limit, self.num_envs = config, queue, track, limit, len(queue.seeds)
        self.shapings, self.steps_per_second = dict[int, Shaping](), FPS / config.repeat
        self.canvas, self.races = new_canvas(SIZE, SIZE), dict[int, Race]()
        shape = (config.stack, *self._processed(np.zeros((SIZE, SIZE, 3), np.uint8)).shape)
        self.obs_spaces = {BARE: Box(0, 255, shape, np.uint8)}
        self.stacks, self.final_stacks = np.zeros((2, self.num_envs, *shape), np.uint8)

    def follow(self, levels: Levels) -> None:
        self.queue.follow(levels)

    def reset(self, seeds: Sequence[int]) -> Arrays:
        self.queue.reseed(seeds)
        for slot in range(self.num_envs):
            self._begin(slot)
        return {BARE: self.stacks}

    def step(self, actions: np.ndarray) -> Step:
        (reward, learnt), (terminated, truncated) = np.zeros((2, self.num_envs)), np.zeros((2, self.num_envs), bool)
        for slot, action in enumerate(actions.tolist()):
            race, rewards, over = self.races[slot], list[float](), False
            while not over and len(rewards) < self.config.repeat and race.frames < self.limit:
                earned, over = race.drive(*action)
                rewards.append(earned)
            frame, out_of_time = self._draw(race), race.frames >= self.limit
            reward[slot] = sum(rewards)
            if shaping := self.shapings.get(slot):
                rewards = shaping(rewards, frame, ended=over or out_of_time)
                over |= shaping.stuck
            bound = self.config.clip_frame_reward
            learnt[slot] = np.clip(rewards, -bound, bound).sum() if bound else sum(rewards)

            stack = self.stacks[slot]
            stack[:-1], stack[-1] = stack[1:], self._processed(frame)
            if over or out_of_time:
                terminated[slot], truncated[slot], self.final_stacks[slot] = over, not over, stack
                self._begin(slot)
        obs, final_obs = {BARE: self.stacks}, {BARE: self.final_stacks}
        return Step(obs, reward, terminated, truncated, terminated | truncated, final_obs, shaped_reward=learnt)

    def _begin(self, slot: int) -> None:
        if slot in self.races:
            self.races[slot].close()
        level = self.queue.take(np.array([slot]))[0]
        self.races[slot] = Race(self.track(level), int(level[GOAL]), self.config.goal_bins)
        self.stacks[slot] = self._processed(self._draw(self.races[slot]))
        if self.config.shaping and not self.config.goal_bins:
            self.shapings[slot] = Shaping(self.config.grass_above)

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
