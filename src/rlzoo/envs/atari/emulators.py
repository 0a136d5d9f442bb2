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
        self.config = config
        self.frames = frames
        self.deepmind = frames.convention == "deepmind"
        self.a3c = frames.convention.startswith("a3c")
        self.ale = ALEInterface()
        self.ale.setFloat("repeat_action_probability", config.sticky_actions)
        self.ale.setInt("max_num_frames_per_episode", config.max_frames)
        self.seed(0)
        self.actions = self.ale.getLegalActionSet() if config.full_action_space else self.ale.getMinimalActionSet()
        self.fires = frames.fire and Action.FIRE in self.actions
        self.stack: deque[np.ndarray] = deque(maxlen=frames.stack)

    def seed(self, seed: int) -> None:
        ale = self.ale
        ale.setInt("random_seed", seed)
        ale.loadROM(roms.get_rom_path(self.config.game))
        if self.config.mode is not None:
            ale.setMode(self._checked("mode", self.config.mode, ale.getAvailableModes()))
        if self.config.difficulty is not None:
            ale.setDifficulty(self._checked("difficulty", self.config.difficulty, ale.getAvailableDifficulties()))
        self.rng = np.random.default_rng(seed)
        self.pending_reward = 0  # scored since the last step was reported

    def _checked(self, key: str, wanted: int, available: list[int]) -> int:
        if wanted not in available:
            raise ConfigError(f"env.{key}={wanted} is not one of {self.config.game}'s: {available}.")
        return wanted

    def start_game(self) -> None:
        self.ale.reset_game()
        self.pending_reward = 0
        self.rooms: set[int] = set()
        fire = [Action.FIRE] if self.fires and not self.deepmind else []
        for action in fire + [Action.NOOP] * self._idle_frames():
            self.pending_reward += self.ale.act(action)
            if self.ale.game_over():
                self.ale.reset_game()
                self.pending_reward = 0
        if not self.a3c:
            self._start_stack(self._screen())
            return
        screen = self._repeat(Action.NOOP, 1) if self.frames.max_pool else self._screen()
        self.stack.append(self._shrink(screen))
        for _ in range(self.frames.stack - 1):
            self.stack.append(self._shrink(self._repeat(Action.NOOP)))

    def _idle_frames(self) -> int:
        """Draw how many frames a game starts with, from the range that the convention has."""
        most = self.frames.noop_max
        if not most:
            return 0
        idle = int(self.rng.integers(most))  # a3c discards this draw, but its seeded runs depend on its being made
        if self.a3c:
            return int(self.rng.integers(most + 1))
        return idle + 1 if self.deepmind else idle

    def start_life(self) -> None:
        self._start_stack(self._repeat(Action.NOOP))

    def step(self, action: int) -> int:
        """Return the reward, with any scored while starting the game or the life."""
        self.stack.append(self._shrink(self._repeat(self.actions[action])))
        if self.config.info_keys:
            self.rooms.add(int(self.ale.getRAM()[ROOM_ADDRESS[self.config.game]]))
        reward = self.pending_reward
        self.pending_reward = 0
        return reward

    def observe(self) -> np.ndarray:
        return np.stack(self.stack, -1 if self.frames.ram else 0)

    def _start_stack(self, screen: np.ndarray) -> None:
        if self.deepmind and self.fires:
            for action in self.actions[1:3]:
                screen = self._repeat(action)
        frame = self._shrink(screen)
        padding = frame if self.deepmind else np.zeros_like(frame)
        self.stack.extend([padding] * (self.frames.stack - 1) + [frame])

    def _repeat(self, action: Action, frames: int | None = None) -> np.ndarray:
        """Hold an action for some frames, by default those of one step, and return the pooled screen."""
        frames = frames or self.frames.frame_skip
        pooled = 2 if self.frames.max_pool else 1
        screens = []
        if self.a3c and frames < pooled:  # a single frame is pooled with the one before it
            screens.append(self._screen())
        for frames_left in reversed(range(frames)):
            self.pending_reward += self.ale.act(action)
            over = self.ale.game_over()
            if over or frames_left < pooled:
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
            court = screen[34:194:2, ::2]
            is_bright = court.sum(2) > 0.4 * 3 * 255
            return np.pad(is_bright, 2) * np.uint8(255)
        import cv2  # slow to import, and the native path does without it

        if self.frames.grayscale and screen.ndim == 3:
            screen = cv2.cvtColor(screen, cv2.COLOR_RGB2GRAY)
        interpolation = cv2.INTER_LINEAR if self.a3c else cv2.INTER_AREA
        return cv2.resize(screen, self.frames.size[::-1], interpolation=interpolation)


class Emulators(Envs):
    def __init__(self, config: AtariConfig, frames: AtariFrames, num_envs: int) -> None:
        self.games = [Emulator(config, frames) for _ in range(num_envs)]
        self.num_envs = num_envs
        self.life_ends_episode = frames.life_ends_episode
        self.obs_spaces = {BARE: frames.space}
        self.action_space = Discrete(len(self.games[0].actions))
        self.steps_per_second = FRAMES_PER_SECOND / frames.frame_skip
        self._final_obs = allocate(self.obs_spaces, num_envs)

    def reset(self, seeds: Sequence[int]) -> Arrays:
        for game, seed in zip(self.games, seeds, strict=True):
            game.seed(int(seed))
            game.start_game()
        return self._observe()

    def step(self, actions: np.ndarray) -> Step:
        reward = np.zeros(self.num_envs)
        terminated, truncated, finished = np.zeros((3, self.num_envs), bool)
        info = {}
        for index, game in enumerate(self.games):
            lives = game.ale.lives()
            reward[index] = game.step(actions[index])
            lost_life = self.life_ends_episode and 0 < game.ale.lives() < lives
            if lost_life and game.deepmind and not game.ale.game_over():
                game.start_life()
            terminated[index] = lost_life or game.ale.game_over(with_truncation=False)
            if game.ale.game_over():
                finished[index] = True
                truncated[index] = not terminated[index]
                reward[index] += game.pending_reward
                self._final_obs[BARE][index] = game.observe()
                info[index] = {"rooms": len(game.rooms)}
                game.start_game()
        return Step(self._observe(), reward, terminated, truncated, finished, self._final_obs, info)

    def _observe(self) -> Arrays:
        return {BARE: np.array([game.observe() for game in self.games])}

    def render(self) -> np.ndarray:
        return self.games[0].ale.getScreenRGB()

    def close(self) -> None:
        self.games.clear()  # ALE's bindings complain of any emulator that is alive when the interpreter ends
