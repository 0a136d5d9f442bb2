"""Atari on single emulators, for what the native vector environment lacks: pictures, RAM, and DeepMind's resets."""

from collections import deque
from collections.abc import Sequence

import numpy as np
from ale_py import Action, ALEInterface, roms
from gymnasium.spaces import Discrete

from rlzoo.environment import Envs, Step
from rlzoo.envs.atari.config import FRAMES_PER_SECOND, ROOM_ADDRESS, AtariConfig, AtariFrames
from rlzoo.errors import ConfigError
from rlzoo.spaces import BARE, Arrays, allocate


class Emulator:
    """One game, with its stack of frames."""

    def __init__(self, config: AtariConfig, frames: AtariFrames) -> None:
        self.config, self.frames, self.deepmind = config, frames, frames.convention == "deepmind"
        self.a3c, self.ale = frames.convention.startswith("a3c"), ALEInterface()
        self.ale.setFloat("repeat_action_probability", config.sticky_actions)
        self.ale.setInt("max_num_frames_per_episode", config.max_frames)
        self.seed(0)
        self.actions = self.ale.getLegalActionSet() if config.full_action_space else self.ale.getMinimalActionSet()
        self.fires = frames.fire and Action.FIRE in self.actions
        self.stack: deque[np.ndarray] = deque(maxlen=frames.stack)

    def seed(self, seed: int) -> None:
        self.ale.setInt("random_seed", seed)
        self.ale.loadROM(roms.get_rom_path(self.config.game))
        ale = self.ale
        for key, available, choose in (
            ("mode", ale.getAvailableModes(), ale.setMode),
            ("difficulty", ale.getAvailableDifficulties(), ale.setDifficulty),
        ):
            if (wanted := getattr(self.config, key)) is not None:
                if wanted not in available:
                    raise ConfigError(f"env.{key}={wanted} is not one of {self.config.game}'s: {available}.")
                choose(wanted)
        self.rng, self.unpaid = np.random.default_rng(seed), 0

    def start_game(self) -> None:
        self.ale.reset_game()
        self.unpaid, self.rooms = 0, set[int]()
        idle = self.rng.integers(self.frames.noop_max) + self.deepmind if self.frames.noop_max else 0
        if self.a3c:
            idle = self.rng.integers(self.frames.noop_max + 1)
        opening = [Action.FIRE] * (self.fires and not self.deepmind) + [Action.NOOP] * idle
        for action in opening:
            self.unpaid += self.ale.act(action)
            if self.ale.game_over():
                self.ale.reset_game()
                self.unpaid = 0
        if self.a3c:
            self.stack.append(self._shrink(self._repeat(Action.NOOP, 1) if self.frames.max_pool else self._screen()))
            self.stack.extend([self._shrink(self._repeat(Action.NOOP)) for _ in range(self.frames.stack - 1)])
        else:
            self._start_stack(self._screen())

    def start_life(self) -> None:
        self._start_stack(self._repeat(Action.NOOP))

    def step(self, action: int) -> int:
        """Return the reward, with any scored while starting the game or the life."""
        self.stack.append(self._shrink(self._repeat(self.actions[action])))
        if self.config.info_keys:
            self.rooms.add(int(self.ale.getRAM()[ROOM_ADDRESS[self.config.game]]))
        reward, self.unpaid = self.unpaid, 0
        return reward

    def observe(self) -> np.ndarray:
        return np.stack(self.stack, -1 if self.frames.ram else 0)

    def _start_stack(self, screen: np.ndarray) -> None:
        if self.deepmind and self.fires:
            for action in self.actions[1:3]:
                screen = self._repeat(action)
        frame = self._shrink(screen)
        self.stack.extend([frame if self.deepmind else np.zeros_like(frame)] * (self.frames.stack - 1) + [frame])

    def _repeat(self, action: Action, frames: int | None = None) -> np.ndarray:
        frames = frames or self.frames.frame_skip
        screens = [self._screen()] if self.a3c and frames == 1 and self.frames.max_pool else []
        for left in reversed(range(frames)):
            self.unpaid += self.ale.act(action)
            over = self.ale.game_over()
            if over or left <= self.frames.max_pool:
                screens.append(self._screen())
            if over:
                break
        return screens[-1] if self.frames.ram else np.maximum(screens[0], screens[-1])

    def _screen(self) -> np.ndarray:
        if self.frames.ram:
            return self.ale.getRAM()[:, None]
        is_grey = self.frames.grayscale and self.frames.convention == "ale"
        screen = self.ale.getScreenGrayscale() if is_grey else self.ale.getScreenRGB()
        if self.frames.number_frames:
            import cv2

            number = self.ale.getEpisodeFrameNumber()  # left and right in turn, so that pooling keeps both
            cv2.putText(screen, str(number), (80 * (number % 2), 70), cv2.FONT_HERSHEY_PLAIN, 1.6, (255, 255, 255), 2)
        return screen

    def _shrink(self, screen: np.ndarray) -> np.ndarray:
        if self.frames.ram:
            return screen
        if self.frames.convention == "a3c_pong":
            return np.pad(screen[34:194:2, ::2].sum(2) > 0.4 * 3 * 255, 2) * np.uint8(255)
        import cv2  # slow to import, and the native path does without it

        if self.frames.grayscale and screen.ndim == 3:
            screen = cv2.cvtColor(screen, cv2.COLOR_RGB2GRAY)
        return cv2.resize(
            screen, self.frames.size[::-1], interpolation=cv2.INTER_LINEAR if self.a3c else cv2.INTER_AREA
        )


class Emulators(Envs):
    def __init__(self, config: AtariConfig, frames: AtariFrames, num_envs: int) -> None:
        self.games = [Emulator(config, frames) for _ in range(num_envs)]
        self.num_envs, self.life_ends_episode = num_envs, frames.life_ends_episode
        self.obs_spaces, self.action_space = {BARE: frames.space}, Discrete(len(self.games[0].actions))
        self.steps_per_second = FRAMES_PER_SECOND / frames.frame_skip
        self._final_obs = allocate(self.obs_spaces, num_envs)

    def reset(self, seeds: Sequence[int]) -> Arrays:
        for game, seed in zip(self.games, seeds, strict=True):
            game.seed(int(seed))
            game.start_game()
        return self._observe()

    def step(self, actions: np.ndarray) -> Step:
        reward, (terminated, truncated, finished) = np.zeros(self.num_envs), np.zeros((3, self.num_envs), bool)
        info = {}
        for slot, game in enumerate(self.games):
            lives = game.ale.lives()
            reward[slot] = game.step(actions[slot])
            lost_life = self.life_ends_episode and 0 < game.ale.lives() < lives
            if lost_life and game.deepmind and not game.ale.game_over():
                game.start_life()
            terminated[slot] = lost_life or game.ale.game_over(with_truncation=False)
            if game.ale.game_over():
                finished[slot], truncated[slot] = True, not terminated[slot]
                reward[slot] += game.unpaid
                self._final_obs[BARE][slot], info[slot] = game.observe(), {"rooms": len(game.rooms)}
                game.start_game()
        return Step(self._observe(), reward, terminated, truncated, finished, self._final_obs, info)

    def _observe(self) -> Arrays:
        return {BARE: np.array([game.observe() for game in self.games])}

    def render(self) -> np.ndarray:
        return self.games[0].ale.getScreenRGB()

    def close(self) -> None:
        self.games.clear()  # ALE's bindings complain of any emulator that is alive when the interpreter ends
