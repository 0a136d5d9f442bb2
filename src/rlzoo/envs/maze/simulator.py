"""A batch of mazes, stepped by compiled loops."""

from collections.abc import Sequence

import numpy as np
from gymnasium.spaces import Box, Discrete

from rlzoo.environment import Envs, Step
from rlzoo.envs.level_queue import LevelQueue
from rlzoo.envs.maze.grid import AGENT, CHANNELS, FLOOR, FORWARD, GOAL, HIDDEN, WALL, bordered, picture
from rlzoo.levels import Levels
from rlzoo.runtime.jit import jit
from rlzoo.spaces import Arrays

LEFT, RIGHT, AHEAD = range(3)  # the other four actions do nothing
VIEW = 5
X, Y, HEADING, ELAPSED = range(4)  # the columns of `Mazes.agents`


class Mazes(Envs):
    steps_per_second = 10.0

    def __init__(self, queue: LevelQueue, shape: tuple[int, ...], limit: int, occlusion: bool, full_grid: bool) -> None:
        self.queue = queue
        self.limit = limit
        self.occlusion = occlusion
        self.num_envs = len(queue.seeds)
        self.action_space = Discrete(7)
        self.obs_spaces = {"view": Box(0, 10, (VIEW, VIEW, 3), np.uint8), "heading": Discrete(4)}
        if full_grid:
            self.obs_spaces["grid"] = Box(0, 10, (shape[0] + 2, shape[1] + 2, 3), np.uint8)
        self.grids = np.zeros((self.num_envs, *shape), np.uint8)  # without the agents
        self.agents = np.zeros((self.num_envs, 4), np.int64)

    def follow(self, levels: Levels) -> None:
        self.queue.follow(levels)

    def reset(self, seeds: Sequence[int]) -> Arrays:
        self.queue.reseed(seeds)
        self._begin(np.arange(self.num_envs))
        return self._observe()

    def step(self, actions: np.ndarray) -> Step:
        reward, solved, truncated = _advance(self.grids, self.agents, actions, self.limit)
        final_obs = self._observe() if np.count_nonzero(truncated) else None
        finished = solved | truncated
        if np.count_nonzero(finished):
            self._begin(finished.nonzero()[0])
        return Step(self._observe(), reward, solved, truncated, finished, final_obs)

    def _begin(self, env_indices: np.ndarray) -> None:
        _load(self.grids, self.agents, env_indices, self.queue.take(env_indices))

    def _observe(self) -> Arrays:
        obs: Arrays = {
            "view": _views(self.grids, self.agents, self.occlusion),
            "heading": self.agents[:, HEADING].copy(),
        }
        if "grid" in self.obs_spaces:
            obs["grid"] = CHANNELS[bordered(self._with_agents())]
        return obs

    def _with_agents(self) -> Levels:
        grids = self.grids.copy()
        agents = self.agents
        grids[np.arange(self.num_envs), agents[:, Y], agents[:, X]] = AGENT + agents[:, HEADING]
        return grids

    def render(self) -> np.ndarray:
        return picture(self._with_agents()[0])

    def state_dict(self) -> Arrays:
        return {"grids": self.grids.copy(), "agents": self.agents.copy(), **self.queue.state_dict()}

    def load_state_dict(self, state: Arrays) -> None:
        self.grids = state["grids"].copy()
        self.agents = state["agents"].copy()
        self.queue.load_state_dict(state)


@jit(inline="always")
def _cell(grid: np.ndarray, x: int, y: int) -> int:
    return grid[y, x] if 0 <= y < grid.shape[0] and 0 <= x < grid.shape[1] else WALL


@jit()
def _load(grids: np.ndarray, agents: np.ndarray, env_indices: np.ndarray, levels: Levels) -> None:
    """Start these environments on the levels, taking each agent out of its grid."""
    for number, index in enumerate(env_indices):
        grid = grids[index]
        agent = agents[index]
        for y in range(grid.shape[0]):
            for x in range(grid.shape[1]):
                cell = levels[number, y, x]
                grid[y, x] = cell if cell < AGENT else FLOOR
                if cell >= AGENT:
                    agent[X] = x
                    agent[Y] = y
                    agent[HEADING] = cell - AGENT
                    agent[ELAPSED] = 0


@jit()
def _advance(grids: np.ndarray, agents: np.ndarray, actions: np.ndarray, limit: int) -> tuple[np.ndarray, ...]:
    """Return the rewards, which agents reached their goals, and which ran out of time."""
    reward = np.zeros(len(agents))
    solved = np.zeros(len(agents), np.bool_)
    truncated = np.zeros(len(agents), np.bool_)
    for index, agent in enumerate(agents):
        agent[ELAPSED] += 1
        if actions[index] == AHEAD:
            x, y = agent[X] + FORWARD[agent[HEADING], 0], agent[Y] + FORWARD[agent[HEADING], 1]
            cell = _cell(grids[index], x, y)
            if cell != WALL:
                agent[X], agent[Y] = x, y
            if cell == GOAL:
                reward[index] = 1 - 0.9 * agent[ELAPSED] / limit
                solved[index] = True
        elif actions[index] == LEFT or actions[index] == RIGHT:
            agent[HEADING] = (agent[HEADING] + (1 if actions[index] == RIGHT else 3)) % 4
        truncated[index] = agent[ELAPSED] >= limit and not solved[index]
    return reward, solved, truncated


@jit()
def _views(grids: np.ndarray, agents: np.ndarray, occlusion: bool) -> np.ndarray:
    """Return [B, row, column, 3] windows, each with its agent in the middle of the last row, facing the first."""
    views = np.empty((len(agents), VIEW, VIEW, 3), np.uint8)
    window = np.empty((VIEW, VIEW), np.uint8)
    for index, agent in enumerate(agents):
        grid = grids[index]
        dx = FORWARD[agent[HEADING], 0]
        dy = FORWARD[agent[HEADING], 1]
        for row in range(VIEW):
            for column in range(VIEW):
                ahead = VIEW - 1 - row
                aside = column - VIEW // 2
                x = agent[X] + ahead * dx - aside * dy
                y = agent[Y] + ahead * dy + aside * dx
                window[row, column] = _cell(grid, x, y)
        if occlusion:
            _hide(window)
        for row in range(VIEW):
            for column in range(VIEW):
                for channel in range(3):
                    views[index, row, column, channel] = CHANNELS[window[row, column], channel]
    return views


@jit()
def _hide(window: np.ndarray) -> None:
    """Apply MiniGrid's rule: sight spreads along each row, and from there to the next, through all but walls."""
    seen = np.zeros((VIEW, VIEW), np.bool_)
    seen[VIEW - 1, VIEW // 2] = True
    for row in range(VIEW - 1, -1, -1):
        for first, last, way in ((0, VIEW - 1, 1), (VIEW - 1, 0, -1)):
            for column in range(first, last, way):
                if seen[row, column] and window[row, column] != WALL:
                    seen[row, column + way] = True
                    if row:
                        seen[row - 1, column] = seen[row - 1, column + way] = True
        for column in range(VIEW):
            if not seen[row, column]:
                window[row, column] = HIDDEN
