import gymnasium
import numpy as np
import pytest
from gymnasium.envs.box2d.bipedal_walker import BipedalWalker, BipedalWalkerHeuristics

import rlzoo
from rlzoo.envs.walker import terrain
from rlzoo.envs.walker.family import Walker, WalkerConfig
from rlzoo.envs.walker.named import TERRAINS
from rlzoo.envs.walker.terrain import START_HEIGHT, STEP

from helpers import python


def level_of(name, seed):
    return np.append(TERRAINS[name].high, seed)


def assert_same_walk(ours, theirs, obs):
    """Follow Gymnasium's hand-made gait, which gets far enough to meet the obstacles."""
    gait = BipedalWalkerHeuristics()
    our_rows, their_rows = [], []
    for _ in range(1600):
        action = gait.step_heuristic(obs).astype(np.float32)
        our_obs, our_reward, ended, *_ = ours.step(action)
        obs, their_reward, their_end, *_ = theirs.step(action)
        assert (ours.hull.position.tuple, ended) == (theirs.hull.position.tuple, their_end)
        our_rows.append(np.append(our_obs, our_reward))
        their_rows.append(np.append(obs, their_reward))
        if ended:
            break
    (body, lidar, reward), expected = (np.split(np.array(rows), [14, 24], 1) for rows in (our_rows, their_rows))
    np.testing.assert_allclose(body, expected[0], rtol=1e-6)
    np.testing.assert_allclose(lidar, expected[1], atol=1e-4)  # Box2D casts its rays in single precision
    np.testing.assert_allclose(reward, expected[2], rtol=0, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("name", "twin"), [("Plain", "BipedalWalker-v3"), ("Hardcore", "BipedalWalkerHardcore-v3")])
def test_the_stock_terrains_are_gymnasiums_seed_for_seed(name, twin, seed):
    family, theirs = Walker(WalkerConfig(terrain=name)), gymnasium.make(twin)
    ours = family.make_env(render=False)
    ours.reset(options={"level": level_of(name, seed)})
    assert family.max_episode_steps == theirs.spec.max_episode_steps
    assert_same_walk(ours, theirs.unwrapped, theirs.reset(seed=seed)[0])


@pytest.mark.parametrize("seed", range(6))
def test_gymnasiums_step_agrees_on_any_terrain(seed):
    family = Walker(WalkerConfig(roughness=(0, 2), pit_gap=(0, 2), stump_height=(0, 0.5), stair_height=(0, 0.5)))
    level = family.sample(np.random.default_rng(seed), 1)[0]
    ours, theirs = family.make_env(render=False), family.make_env(render=False)
    theirs.step = lambda action: BipedalWalker.step(theirs, action)
    ours.reset(options={"level": level})
    assert_same_walk(ours, theirs, theirs.reset(options={"level": level})[0])


WALK = """
import numpy as np
from rlzoo.envs.walker.family import Walker, WalkerConfig
env = Walker(WalkerConfig()).make_env(render=False)
def walk(level):
    env.reset(options={"level": np.array(level)})
    return [env.step(action)[0].tolist() for action in np.random.default_rng(0).uniform(-1, 1, (300, 4))][-1]
"""


@pytest.mark.slow
def test_a_level_replays_identically_after_others_and_in_a_new_process():
    scope, level = {}, [9, 1, 2, 1, 2, 1, 2, 5, 77]
    exec(WALK, scope)
    scope["walk"]([3, 0, 0, 0, 0, 0, 0, 1, 5])
    assert python("-c", f"{WALK}\nprint(walk({level}))").strip() == str(scope["walk"](level))


def sizes(name, seed=0):
    shape = terrain.build(np.array(TERRAINS[name].high, float), np.random.default_rng(seed))
    return shape, np.ptp(shape.boxes, axis=1) / STEP


def test_obstacles_have_the_sizes_asked_for():
    stumps, boxes = sizes("MediumStumps")
    assert len(boxes) > 8
    np.testing.assert_allclose(boxes, np.tile([1, 2], (len(boxes), 1)))
    np.testing.assert_allclose(stumps.ground[:, 1], START_HEIGHT)

    pits, boxes = sizes("MediumPits")
    np.testing.assert_allclose(boxes, np.tile([1, 4], (len(boxes), 1)))
    np.testing.assert_allclose(pits.boxes[1::2, 0, 0] - pits.boxes[::2, 1, 0], 5 * STEP)
    assert set(((START_HEIGHT - pits.ground[:, 1]) / STEP).round(9)) == {0, 4}

    stairs, boxes = sizes("MediumStairs")
    np.testing.assert_allclose(boxes, np.tile([4, 2], (len(boxes), 1)))
    flights = np.split(boxes, np.flatnonzero(np.diff(stairs.boxes[:, 0, 0]) > 4.5 * STEP) + 1)
    assert max(map(len, flights)) == 4


def test_every_terrain_of_the_full_ranges_can_be_built_and_keeps_a_flat_start():
    family, rng = Walker(WalkerConfig()), np.random.default_rng(0)
    env = family.make_env(render=False)
    for level in [*family.sample(rng, 60), *family.simple(rng, 60), np.array([0, 0, 0.8, 0, 0.2, 0, 0.2, 9, 1])]:
        env.reset(options={"level": level})
        assert (np.diff(env.shape.ground[:, 0]) > 0).all()
        assert (env.shape.ground[:21, 1] == START_HEIGHT).all()


def test_small_obstacles_are_absent():
    assert not len(terrain.build(np.array([1, 0, 0.79, 0.19, 0, 0, 0.19, 9]), np.random.default_rng(0)).boxes)


def test_an_edit_moves_one_parameter_by_its_step_and_draws_a_new_seed():
    family, rng = Walker(WalkerConfig()), np.random.default_rng(0)
    parents = np.tile([5.0, 5, 5, 2, 2, 2, 2, 5, 0], (3000, 1))
    change = family.edit(parents, 1, rng) - parents
    assert ((change[:, :-1] != 0).sum(1) <= 1).all()
    assert change[:, :-1].any(1).mean() == pytest.approx(2 / 3, abs=0.03)
    np.testing.assert_allclose(abs(change[:, :-1]).max(0), [0.6, 0.4, 0.4, 0.2, 0.2, 0.2, 0.2, 1], atol=0.01)
    assert len(set(change[:, -1])) == len(parents)
    far = family.edit(parents[:50], 3000, rng)[:, :-1]
    assert ((family.low <= far) & (far <= family.high)).all()


def test_poets_walker_has_five_parameters_and_never_stairs():
    config = rlzoo.compose("env=walker_poet").env
    family, rng = Walker(WalkerConfig(**{k: v for k, v in config.items() if k != "name"})), np.random.default_rng(0)
    levels = [family.edit(family.simple(rng, 20), 50, rng), family.design.build(rng.random((20, 5)), rng)]
    assert family.design.steps == 5
    assert not family.metrics(np.concatenate(levels))["stair_height"].any()


def test_a_teachers_designs_do_not_change_the_next_blank_draft():
    design, rng = Walker(WalkerConfig()).design, np.random.default_rng(0)
    design.build(rng.random((4, 8)), rng)
    assert design.start(1).tolist() == [[0, 0, 10, 0, 5, 0, 5, 9]]


@pytest.mark.parametrize(
    ("override", "message"),
    [("env.terrain=plane", "Did you mean 'Plain'"), ("env.pit_gap=[3,1]", "from the least to the greatest")],
)
def test_bad_settings_are_named(override, message):
    with pytest.raises(rlzoo.ConfigError, match=message):
        rlzoo.compose("env=walker", override)


def test_it_can_be_drawn_while_it_trains():
    envs = Walker(WalkerConfig())(1)
    envs.reset([0])
    assert envs.render()[-1, 300].tolist() == [102, 153, 76]
