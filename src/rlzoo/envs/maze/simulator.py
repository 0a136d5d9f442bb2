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
        self.queue, self.limit, self.occlusion, self.num_envs = queue, limit, occlusion, len(queue.seeds)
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
        reward, solved, cut = _advance(self.grids, self.agents, actions, self.limit)
        final_obs, finished = self._observe() if np.count_nonzero(cut) else None, solved | cut
        if np.count_nonzero(finished):
            self._begin(finished.nonzero()[0])
        return Step(self._observe(), reward, solved, cut, finished, final_obs)

    def _begin(self, slots: np.ndarray) -> None:
        _load(self.grids, self.agents, slots, self.queue.take(slots))

    def _observe(self) -> Arrays:
        obs: Arrays = {
            "view": _views(self.grids, self.agents, self.occlusion),
            "heading": self.agents[:, HEADING].copy(),
        }
        if "grid" in self.obs_spaces:
            obs["grid"] = CHANNELS[bordered(self._with_agents())]
        return obs

    def _with_agents(self) -> Levels:
        grids, agents = self.grids.copy(), self.agents
        grids[np.arange(self.num_envs), agents[:, Y], agents[:, X]] = AGENT + agents[:, HEADING]
        return grids

    def render(self) -> np.ndarray:
        return picture(self._with_agents()[0])

    def state_dict(self) -> Arrays:
        return {"grids": self.grids.copy(), "agents": self.agents.copy(), **self.queue.state_dict()}

    def load_state_dict(self, state: Arrays) -> None:
        self.grids, self.agents = state["grids"].copy(), state["agents"].copy()
        self.queue.load_state_dict(state)


@jit(inline="always")
def _cell(grid: np.ndarray, x: int, y: int) -> int:
    return grid[y, x] if 0 <= y < grid.shape[0] and 0 <= x < grid.shape[1] else WALL


@jit()
def _load(grids: np.ndarray, agents: np.ndarray, slots: np.ndarray, levels: Levels) -> None:
    for number, slot in enumerate(slots):
        grid, agent = grids[slot], agents[slot]
        for y in range(grid.shape[0]):
            for x in range(grid.shape[1]):
                cell = levels[number, y, x]
                grid[y, x] = cell if cell < AGENT else FLOOR
                if cell >= AGENT:
                    agent[X], agent[Y], agent[HEADING], agent[ELAPSED] = x, y, cell - AGENT, 0


@jit()
def _advance(grids: np.ndarray, agents: np.ndarray, actions: np.ndarray, limit: int) -> tuple[np.ndarray, ...]:
    """Return the rewards, which agents reached their goals, and which ran out of time."""
    reward, solved, cut = np.zeros(len(agents)), np.zeros(len(agents), np.bool_), np.zeros(len(agents), np.bool_)
    for slot, agent in enumerate(agents):
        agent[ELAPSED] += 1
        if actions[slot] == AHEAD:
            x, y = agent[X] + FORWARD[agent[HEADING], 0], agent[Y] + FORWARD[agent[HEADING], 1]
            cell = _cell(grids[slot], x, y)
            if cell != WALL:
                agent[X], agent[Y] = x, y
            if cell == GOAL:
                reward[slot], solved[slot] = 1 - 0.9 * agent[ELAPSED] / limit, True
        elif actions[slot] == LEFT or actions[slot] == RIGHT:
            agent[HEADING] = (agent[HEADING] + (1 if actions[slot] == RIGHT else 3)) % 4
        cut[slot] = agent[ELAPSED] >= limit and not solved[slot]
    return reward, solved, cut


@jit()
def _views(grids: np.ndarray, agents: np.ndarray, occlusion: bool) -> np.ndarray:
    """Return [B, row, column, 3] windows, each with its agent in the middle of the last row, facing the first."""
    views, window = np.empty((len(agents), VIEW, VIEW, 3), np.uint8), np.empty((VIEW, VIEW), np.uint8)
    for slot, agent in enumerate(agents):
        grid, dx, dy = grids[slot], FORWARD[agent[HEADING], 0], FORWARD[agent[HEADING], 1]
        for row in range(VIEW):
            for column in range(VIEW):
                ahead, aside = VIEW - 1 - row, column - VIEW // 2
                window[row, column] = _cell(
                    grid, agent[X] + ahead * dx - aside * dy, agent[Y] + ahead * dy + aside * dx
                )
        if occlusion:
            _hide(window)
        for row in range(VIEW):
            for column in range(VIEW):
                for channel in range(3):
                    views[slot, row, column, channel] = CHANNELS[window[row, column], channel]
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
