import json
from collections import deque

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlzoo.envs.maze import named
from rlzoo.envs.maze.config import MazeConfig
from rlzoo.envs.maze.family import Maze
from rlzoo.envs.maze.grid import AGENT, FLOOR, GOAL, WALL, shortest_paths

from helpers import ROOT

STANDARD = json.loads((ROOT / "tests/data/mazes.json").read_text())["mazes"]
LOOKS = {"floor": (1, 0, 0), "wall": (2, 5, 0), "goal": (8, 1, 0), "hidden": (0, 0, 0)}


def maze(**settings):
    return Maze(MazeConfig(**settings))


class PlainMaze:
    """One maze, slowly. Positions and headings are complex numbers, and its window is a turned slice of the map."""

    def __init__(self, level, limit, occlusion):
        self.kinds = np.array(["floor", "wall", "goal", *["floor"] * 4], object)[level]
        ((y, x),) = np.argwhere(level >= AGENT)
        self.at, self.heading, self.t = complex(x, y), int(level[y, x]) - AGENT, 0
        self.limit, self.occlusion = limit, occlusion

    def around(self, at):
        x, y = int(at.real), int(at.imag)
        return np.pad(self.kinds, 5, constant_values="wall")[y + 1 : y + 10, x + 1 : x + 10]

    def step(self, action):
        self.t += 1
        self.heading = (self.heading + {0: -1, 1: 1}.get(action, 0)) % 4
        if action == 2 and self.around(self.at + 1j**self.heading)[4, 4] != "wall":
            self.at += 1j**self.heading
        solved = self.around(self.at)[4, 4] == "goal"
        return solved * (1 - 0.9 * self.t / self.limit), solved, self.t == self.limit and not solved

    def view(self):
        window = np.rot90(self.around(self.at), self.heading + 1)[:5, 2:7]
        seen = {(4, 2)}
        for row in range(4, -1, -1):
            for here, there in [(u, u + 1) for u in range(4)] + [(u, u - 1) for u in range(4, 0, -1)]:
                if (row, here) in seen and window[row, here] != "wall":
                    seen |= {(row, there), (row - 1, here), (row - 1, there)}
        visible = [
            [window[v, u] if (v, u) in seen or not self.occlusion else "hidden" for u in range(5)] for v in range(5)
        ]
        return [[LOOKS[kind] for kind in row] for row in visible]


@pytest.mark.slow
@given(seed=st.integers(0, 10**6), size=st.integers(5, 9), occlusion=st.booleans(), limit=st.integers(1, 30))
def test_the_batch_agrees_step_for_step_with_a_plain_maze(seed, size, occlusion, limit):
    rng, width = np.random.default_rng(seed), 3
    family = maze(size=size, walls=(size - 2) ** 2 // 2, occlusion=occlusion, max_episode_steps=limit)
    plan, envs = family.sample(rng, 2 * width).reshape(width, 2, size - 2, size - 2), family(width)
    envs.follow(plan)
    obs, played = envs.reset(range(width)), [0] * width
    plain = [PlainMaze(levels[0], limit, occlusion) for levels in plan]
    for actions in rng.choice(7, (40, width), p=[0.15, 0.15, 0.5, 0.05, 0.05, 0.05, 0.05]):
        np.testing.assert_array_equal(obs["view"], [one.view() for one in plain])
        assert obs["heading"].tolist() == [one.heading for one in plain]
        step = envs.step(actions)
        for index, action in enumerate(actions):
            expected = plain[index].step(action)
            assert (step.reward[index], step.terminated[index], step.truncated[index]) == expected
            if step.truncated[index]:
                np.testing.assert_array_equal(step.final_obs["view"][index], plain[index].view())
            if any(expected[1:]):
                played[index] += 1
                plain[index] = PlainMaze(plan[index, played[index] % 2], limit, occlusion)
        obs = step.obs


def fewest_actions(level):
    """Search the simulator itself, breadth first."""
    envs = maze(size=len(level) + 2, walls=0, max_episode_steps=10**6)(3)
    envs.follow(np.tile(level, (3, 1, 1, 1)))
    envs.reset(range(3))
    queue, seen = deque([envs.agents[0].copy()]), set()
    while True:
        envs.agents[:] = before = queue.popleft()
        if envs.step(np.arange(3)).terminated.any():
            return before[3] + 1
        queue.extend(agent.copy() for agent in envs.agents if tuple(agent[:3]) not in seen)
        seen |= {tuple(agent[:3]) for agent in envs.agents}


@pytest.mark.parametrize("name", STANDARD)
def test_the_standard_mazes_have_their_published_goals_paths_and_limits(name):
    family, expected = maze(mazes=[name]), STANDARD[name]
    levels = np.unique(family.sample(np.random.default_rng(0), 200), axis=0)
    found = {
        (*np.argwhere(x == GOAL)[0][::-1], n, fewest_actions(x))
        for x, n in zip(levels, shortest_paths(levels), strict=True)
    }
    rows = zip(expected["goals"], expected["shortest_path"], expected["fewest_actions"], strict=True)
    assert found == {(*goal, path, actions) for goal, path, actions in rows}
    assert (family.max_episode_steps, family.occlusion) == (expected["max_steps"], False)


def assert_whole(levels):
    assert ((levels == GOAL).sum((1, 2)) == 1).all()
    assert ((levels >= AGENT).sum((1, 2)) == 1).all()


@pytest.mark.parametrize(
    ("name", "walls", "limit"),
    [
        # A tree on n x n rooms opens n * n - 1 passages, and walls fill the rest.
        ("PerfectMazeSmall", [9 * 9 - 25 - 24], 242),
        ("PerfectMazeMedium", [19 * 19 - 100 - 99], 882),
        ("PerfectMazeXL", [99 * 99 - 2500 - 2499], 20402),
        ("FourRooms", [33 - 4], 100),
        ("SimpleCrossing", [5 * 9 - 6 - 5, 5 * 9 - 4 - 5], 484),
    ],
)
def test_generated_mazes_vary_and_can_all_be_solved(name, walls, limit):
    family = maze(mazes=[name])
    levels = family.sample(np.random.default_rng(0), 60)
    assert_whole(levels)
    assert family.solvable(levels).all()
    assert len(np.unique(levels, axis=0)) > 50
    assert (set(family.metrics(levels)["walls"]), family.max_episode_steps) == (set(walls), limit)
    assert family.occlusion == (not name.startswith("Perfect"))


def test_the_sampler_scatters_half_the_budget_or_any_count_below_it():
    rng = np.random.default_rng(0)
    for family, counts in ((maze(walls=9, variable_walls=False), {4}), (maze(walls=9), set(range(9)))):
        assert_whole(levels := family.sample(rng, 3000))
        assert set(family.metrics(levels)["walls"]) == counts
        assert (levels == GOAL).any(0).all()
        assert set(levels.max((1, 2))) == {AGENT, AGENT + 1, AGENT + 2, AGENT + 3}
    assert not (maze().simple(rng, 10) == WALL).any()


def test_an_unsolvable_maze_has_the_longest_path():
    level = np.zeros((1, 13, 13), np.uint8)
    level[0, 0, 0], level[0, :, 5], level[0, 3, 9] = AGENT, WALL, GOAL
    assert {k: v[0] for k, v in maze().metrics(level).items()} == {"walls": 13, "solvable": False, "shortest_path": 170}


@given(seed=st.integers(0, 10**6), goal_first=st.booleans(), variable=st.booleans())
def test_a_design_places_what_its_actions_name(seed, goal_first, variable):
    rng, design = (
        np.random.default_rng(seed),
        maze(size=5, walls=5, goal_first=goal_first, variable_walls=variable).design,
    )
    actions, drafts = rng.integers(9, size=(design.steps, 20)), design.start(20)
    for t, row in enumerate(actions):
        obs = design.observe(drafts, t, rng)
        assert all(space.contains(obs[name][0]) for name, space in design.obs_spaces.items())
        design.act(drafts, t, row, rng)
    assert_whole(levels := design.finish(drafts, rng))
    for cells, column in zip(levels.reshape(20, 9), actions.T.tolist(), strict=True):
        count = 5 * column[0] // 9 if variable else 5
        goal, agent, *walls = column[: count + 2] if goal_first else column[count : count + 2] + column[:count]
        assert cells[goal] == GOAL
        assert agent == goal or cells[agent] >= AGENT
        assert set(np.flatnonzero(cells == WALL)) == set(walls) - {goal, cells.argmax()}


def test_a_noisy_goal_strays_as_often_as_it_is_set_to():
    levels = maze(walls=0, goal_first=True, goal_noise=0.3).design.build(np.zeros((2000, 2)), np.random.default_rng(0))
    assert (levels[:, 0, 0] != GOAL).mean() == pytest.approx(0.3, abs=0.03)


@given(
    seed=st.integers(0, 10**6),
    edits=st.integers(1, 12),
    kinds=st.sets(st.sampled_from(["wall", "floor", "goal", "agent"]), min_size=1),
)
def test_edits_keep_a_maze_whole_and_change_little(seed, edits, kinds):
    rng, family = np.random.default_rng(seed), maze(size=5, walls=7, edits=sorted(kinds))
    parents = family.sample(rng, 50)
    kept, children = parents.copy(), family.edit(parents, edits, rng)
    assert_whole(children)
    np.testing.assert_array_equal(parents, kept)
    np.testing.assert_array_equal(children.max((1, 2)), parents.max((1, 2)))  # the heading
    built, cleared = (children == WALL) & (parents != WALL), (children != WALL) & (parents == WALL)
    assert built.sum((1, 2)).max() <= (edits if "wall" in kinds else 0)
    assert cleared.sum((1, 2)).max() <= edits + 2
    assert (children != parents).any()


def test_environments_draw_their_own_levels_whichever_batch_they_are_in():
    def views(seeds):
        envs = maze(max_episode_steps=1)(len(seeds))
        envs.reset(seeds)
        return np.array([envs.step(np.zeros(len(seeds), int)).obs["view"] for _ in range(30)])

    np.testing.assert_array_equal(views([4, 5, 6])[:, 2], views([6])[:, 0])
    assert len(np.unique(views([6]), axis=0)) > 20


def test_the_full_grid_and_the_picture_show_the_agent():
    envs = maze(mazes=["SixteenRooms"], full_grid=True)(1)
    envs.reset([0])
    grid = envs.step(np.array([1])).obs["grid"][0]
    assert [tuple(grid[y, x]) for x, y in [(0, 0), (1, 1), (2, 2), (12, 12)]] == [
        (2, 5, 0),
        (1, 0, 0),
        (10, 0, 1),
        (8, 1, 0),
    ]
    tile = envs.render()[24:36, 24:36, 1] < 100
    assert tile[:6].sum() > 2 * tile[6:].sum() > 0  # it narrows towards the south


def test_mazes_of_different_sizes_share_a_batch():
    levels = maze(mazes=["Labyrinth", "LargeCorridor"]).sample(np.random.default_rng(0), 20)
    assert 96 in shortest_paths(levels)
    assert (levels[:, -1, -1] == FLOOR).any()
    assert len(named.SETS["standard"]) == 10
