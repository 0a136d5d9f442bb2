import csv
import math

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.envs.box2d import car_racing as stock
from scipy.interpolate import BPoly

import rlzoo
from rlzoo.envs.racing.family import CIRCUITS, CarRacing, RacingConfig
from rlzoo.envs.racing.level import COUNT, GOAL, SEED, START, blank, points_of
from rlzoo.envs.racing.race import goal_tiles
from rlzoo.envs.racing.track import SIDE, Track, bezier_line

from helpers import python, trainer_for, turns

STILL = np.float32([[0, 0, 0]])


def races(level=None, **settings):
    family = CarRacing(RacingConfig(**settings))
    level = family.simple(np.random.default_rng(0), 1)[0] if level is None else level
    envs = family(1)
    envs.follow(level[None, None])
    return envs, family.track(level), envs.reset([0])["obs"].copy()


def polar(seed):
    level = blank(1, 12)[0]
    level[SEED] = seed
    return level


def steer_along(track, envs, speed=35):
    hull = envs.races[0].car.hull
    here = complex(*hull.position.tuple)
    ahead = np.roll(track.centre, -abs(track.centre - here).argmin())
    aim = ahead[(abs(ahead - here) > 10).argmax()]
    error = np.angle((aim - here) / (1j * np.exp(1j * hull.angle)))
    return np.float32([[np.clip(-error, -1, 1), 0.3 * (hull.linearVelocity.length < speed), 0]])


def finish(envs, act):
    steps = [envs.step(act())]
    while not steps[-1].finished[0]:
        steps.append(envs.step(act()))
    return steps


@pytest.mark.parametrize("seed", [0, 1])
def test_states_rewards_and_frames_are_gymnasiums(seed):
    envs, track, _ = races(polar(seed), tracks=["polar"], shaping=False, grayscale=False)
    theirs = gymnasium.make("CarRacing-v3").unwrapped
    theirs.reset(seed=seed)
    draw, theirs._render = theirs._render, lambda mode: None
    for t in range(100):
        action = steer_along(track, envs) if t < 70 else np.float32([[0.5, 1, 0.3 * (t % 3 == 0)]])  # then a skid
        step, reward = envs.step(action), sum(theirs.step(action[0])[1] for _ in range(8))
        hull = envs.races[0].car.hull
        assert (hull.position.tuple, hull.angle) == (theirs.car.hull.position.tuple, theirs.car.hull.angle)
        assert step.reward[0] == pytest.approx(reward)
        if t % 10 == 9:
            darker = (step.obs["obs"][0, -1].astype(int) - 2).clip(min=0)  # as pygame's scaling leaves every colour
            assert abs(darker - draw("state_pixels")).mean() < 1.5
    assert theirs.tile_visited_count > 60


def test_gymnasium_agrees_on_a_bezier_track_until_the_car_leaves_the_field():
    envs, track, _ = races(shaping=False, repeat=1)

    class Twin(stock.CarRacing):
        def _create_track(self):
            self.road, self.track = (
                [],
                [(0, b, z.real, z.imag) for b, z in zip(track.across, track.centre, strict=True)],
            )
            for number, corners in enumerate(track.tiles):
                self.fd_tile.shape.vertices = [(z.real, z.imag) for z in corners]
                tile = self.world.CreateStaticBody(fixtures=self.fd_tile)
                tile.userData, tile.fixtures[0].sensor = tile, True
                tile.color, tile.road_visited, tile.road_friction, tile.idx = np.zeros(3), False, 1.0, number
                self.road.append(tile)
            return True

        def _render(self, mode):
            return None

    theirs, over = Twin(lap_complete_percent=1), False
    theirs.reset()
    for t in range(1000):
        action = steer_along(track, envs) if t < 300 else np.float32([[0, 0.3, 0]])
        step, (_, reward, over, *_) = envs.step(action), theirs.step(action[0])
        assert (step.reward[0], step.terminated[0]) == (pytest.approx(reward), over)
        if over:
            break
    assert reward == -100


RACE = """
import hashlib, numpy as np
from rlzoo.envs.racing.family import CarRacing, RacingConfig
envs = CarRacing(RacingConfig(goal_bins=24))(1)
def race(level):
    envs.follow(np.array([[level]]))
    envs.reset([len(str(envs.races))])
    actions = np.random.default_rng(0).uniform([-1, 0, 0], [1, 1, 0.1], (30, 1, 3))
    return hashlib.sha1(b"".join(envs.step(action).obs["obs"].tobytes() for action in actions)).hexdigest()
"""


@pytest.mark.slow
def test_a_level_replays_identically_after_others_and_in_a_new_process():
    scope, levels = {}, CarRacing(RacingConfig(goal_bins=24)).sample(np.random.default_rng(0), 2).tolist()
    exec(RACE, scope)
    assert (
        scope["race"](levels[0])
        != python("-c", f"{RACE}\nprint(race({levels[1]}))").strip()
        == scope["race"](levels[1])
    )


def test_a_bezier_track_is_the_published_construction():
    points = SIDE * np.random.default_rng(3).random((12, 2))
    points = np.array(sorted(points, key=lambda p: math.atan2(*(p - points.mean(0)))))
    headings = [math.atan2(*(b - a)[::-1]) % math.tau for a, b in zip(points, np.roll(points, -1, 0), strict=True)]
    w, expected = 0.5 + math.atan(0.2) / math.pi, []
    angles = [
        w * h + (1 - w) * g + math.pi * (abs(h - g) > math.pi)
        for g, h in zip(np.roll(headings, 1), headings, strict=True)
    ]
    for i, (a, b) in enumerate(zip(points, np.roll(points, -1, 0), strict=True)):
        out, back = (0.2 * math.dist(a, b) * np.array([math.cos(x), math.sin(x)]) for x in np.roll(angles, -i)[:2])
        expected += list(BPoly(np.array([a, a + out, b - back, b])[:, None], [0, 1])(np.linspace(0, 1, 40))[:-1])
    driven = np.array([expected[-i] for i in range(468)])  # towards decreasing indices
    np.testing.assert_allclose(bezier_line(points @ [1, 1j]), driven @ [1, 1j])


def test_random_control_points_keep_their_distance():
    points = points_of(CarRacing(RacingConfig()).sample(np.random.default_rng(0), 300))
    assert abs(points - np.roll(points, 1, 1)).min() >= 0.7 * SIDE / 12


@pytest.mark.parametrize("way", [1, -1])
def test_metrics_of_a_square_with_a_notch(way):
    figures = Track.through(np.array([0, 4, 4 + 4j, 2 + 2j, 4j])[::way]).metrics()
    amplitude = 1 - 16 / (12 + 4 * 2**0.5)
    expected = {"area": 12, "amplitude": amplitude, "concavity": 0.25, "notches": 0.5}
    assert figures == pytest.approx(expected | {"perimeter": 12 + 4 * 2**0.5, "complexity": 0.4 * amplitude + 0.05})


def test_polar_radii_shape_the_track():
    wide, narrow = (races(polar(0), tracks=["polar"], polar_radii=radii)[1] for radii in [(1.4, 1.5), (0.4, 0.5)])
    assert np.median(abs(narrow.centre)) < 100 < 190 < np.median(abs(wide.centre))


@pytest.mark.slow
@pytest.mark.parametrize("name", CIRCUITS)
def test_each_circuit_can_be_lapped_within_its_limit(name):
    envs, track, _ = races(tracks=[name], shaping=False, repeat=4)
    steps = finish(envs, lambda: steer_along(track, envs, speed=55))
    assert steps[-1].terminated[0]
    assert sum(step.reward[0] for step in steps) > 850


def test_shaping_is_learnt_from_but_not_scored_and_ends_a_stuck_race():
    steps = finish(races()[0], lambda: STILL)
    assert (len(steps), steps[-1].terminated[0]) == (13, True)  # the first 100 frames hold the start's tiles
    envs = races(max_frames=40)[0]
    steps = finish(envs, lambda: STILL)
    assert [step.shaped_reward[0] - step.reward[0] for step in steps] == pytest.approx([0, 0, 0, 0, 100])
    assert steps[-1].truncated[0]
    assert len(finish(races(shaping=False)[0], lambda: STILL)) == 125


def test_grass_costs_for_the_whole_repeat():
    envs, costs = races(grayscale=False)[0], []
    while not (step := envs.step(np.float32([[0, 0.5, 0]]))).finished[0]:
        costs.append(step.reward[0] - step.shaped_reward[0])
        assert costs[-1] == pytest.approx(0.4 * (step.obs["obs"][0, -1, ..., 1].mean() > 175))
    assert max(costs) > 0


def test_each_frames_reward_can_be_clipped():
    step = races(clip_frame_reward=0.01)[0].step(STILL)
    assert step.shaped_reward[0] == pytest.approx(0.01 - 0.07)


@pytest.mark.slow
def test_evaluation_is_never_shaped():
    run = rlzoo.train(
        "algo=ppo",
        "env=car_racing",
        "backend=inline",
        "num_envs=1",
        "unroll_length=8",
        "total_steps=8",
        "test.every_steps=null",
    )
    assert rlzoo.evaluate(run.dir, episodes=1, levels=[]).lengths == [125]


def test_a_goal_pays_all_that_was_withheld():
    level = CarRacing(RacingConfig()).simple(np.random.default_rng(0), 1)[0]
    level[GOAL] = 3
    (sparse, track, _), dense = races(level, goal_bins=12, repeat=1), races(level, shaping=False, repeat=1)[0]
    paid = [step.reward[0] for step in finish(sparse, lambda: steer_along(track, sparse))]
    assert not any(paid[:-1])
    assert paid[-1] == pytest.approx(sum(dense.step(steer_along(track, dense)).reward[0] for _ in paid))
    assert paid[-1] + 0.1 * len(paid) == pytest.approx(250, abs=12)
    assert not any(step.reward[0] for step in finish(races(level, goal_bins=12)[0], lambda: STILL))
    assert goal_tiles(468, 23, 24) == set(range(450, 460))  # not those just behind the start
    assert goal_tiles(29, 99, 100) == {0}


@pytest.mark.parametrize(
    ("settings", "shape"),
    [({}, (4, 96, 96)), ({"grayscale": False, "crop": True, "stack": 2}, (2, 84, 84, 3))],
)
def test_stacks_start_full_and_move_on(settings, shape):
    envs, _, first = races(**settings)
    assert first.shape[1:] == shape
    assert (first == first[:, :1]).all()
    second = envs.step(np.float32([[0, 1, 0]])).obs["obs"]
    assert (second[:, :-1] == first[:, 1:]).all()
    assert (second[:, -1] != first[:, -1]).any()


def test_the_camera_can_follow_a_skid():
    views = []
    for camera in ("hull", "velocity"):
        envs = races(camera=camera, shaping=False)[0]
        views.append([envs.step(np.float32([[t > 6, 1, 0]])).obs["obs"][0, -1].astype(int) for t in range(14)][-1])
    assert abs(views[0] - views[1]).mean() > 2


def test_the_mask_hides_the_cell_that_was_used_and_allows_a_skip_after_four():
    design, rng = CarRacing(RacingConfig(skip=True)).design, np.random.default_rng(0)
    drafts = design.start(1)
    for t, action in enumerate([1 + 2 + 70, 1, 10, 100]):
        assert not design.observe(drafts, t, rng)["allowed"][0, 0]
        design.act(drafts, t, np.array([action]), rng)
    obs = design.observe(drafts, 4, rng)
    assert np.flatnonzero(obs["allowed"][0] == 0).tolist() == [1, 10, 73, 100]
    assert obs["sketch"][0, 7, 2] == 1
    assert points_of(drafts)[0, 0] == pytest.approx(SIDE * (0.3 + 0.8j))
    design.act(drafts, 4, np.array([0]), rng)
    assert drafts[0, COUNT] == 4


def test_the_beta_teacher_skips_in_each_draft_apart_and_can_leave_points_unsnapped():
    design, rng = CarRacing(RacingConfig(teacher="beta", skip=True, snap=False)).design, np.random.default_rng(0)
    drafts, actions = design.start(3), rng.random((12, 3, 3))
    actions[..., 2] = [0, 1, 0]
    for t in range(12):
        design.act(drafts, t, actions[t], rng)
    assert drafts[:, COUNT].tolist() == [12, 4, 12]
    np.testing.assert_allclose(points_of(drafts)[0], SIDE * actions[:, 0, :2] @ [1, 1j])


@pytest.mark.parametrize("teacher", ["categorical", "beta"])
def test_any_design_can_be_raced_even_one_cell_throughout(teacher):
    family, rng = CarRacing(RacingConfig(teacher=teacher, choose_start=True, goal_bins=100)), np.random.default_rng(0)
    size = family.design.task_size
    on_a_line = np.linspace(0, 0.099, size)
    levels = family.design.build(np.stack([np.zeros(size), np.ones(size), on_a_line, *rng.random((13, size))]), rng)
    envs = family(16)
    envs.follow(np.stack([levels, family.edit(levels, 30, rng)], 1))
    assert not np.array_equal(envs.reset(range(16))["obs"].copy(), envs.reset(range(16))["obs"])
    assert all(np.isfinite(x).all() for x in family.metrics(levels).values())
    assert {1, 99} <= set(levels[:, GOAL])


@pytest.mark.parametrize(("cell", "side"), [(1 + 9 + 40, 1), (1 + 4 + 90, 1j), (1 + 40, -1)])
def test_the_car_starts_on_the_side_that_the_teacher_names(cell, side):
    family, rng = CarRacing(RacingConfig(control_points=4, choose_start=True)), np.random.default_rng(0)
    drafts = family.design.start(1)
    for t, action in enumerate([1, 9, 81, 89, cell]):
        family.design.act(drafts, t, np.array([action]), rng)
    assert drafts[0, START] > 0
    assert abs(np.angle(family.track(drafts[0]).centre[0] / side)) < 0.1


@pytest.mark.slow
@pytest.mark.parametrize("teacher", ["categorical", "beta"])
def test_a_teacher_is_updated_on_each_environments_own_choices(teacher):
    env = [f"env={{teacher:{teacher},skip:true,goal_bins:24,max_frames:16}}", "env=car_racing", "backend=inline"]
    with trainer_for("algo=paired", *env, "num_envs=8", "unroll_length=2", "algo.epochs=1") as trainer:
        turn = list(turns(trainer, 1))[-1]
        levels = trainer.curriculum.recent["new"]
    last, fractions = turn.unroll.action[-1, :, 0].double().numpy(), (levels[:, GOAL] - 1) / 23
    np.testing.assert_allclose(last / 100 if teacher == "categorical" else last, fractions, atol=0.06)
    assert turn.name == "teacher"
    assert turn.metrics["grad_norm"] > 0
    if teacher == "categorical":
        assert torch.take_along_dim(turn.unroll.acted_obs["allowed"], turn.unroll.action, 2).all()


def test_a_record_holds_the_raw_rewards_and_the_beta_distributions():
    small = ["backend=inline", "num_envs=1", "unroll_length=8", "total_steps=8", "test.every_steps=null"]
    run = rlzoo.train("algo=ppo", "env=car_racing", "env.max_frames=40", *small, "log.records.episodes=all")
    with next(run.dir.glob("records/*/steps.csv")).open() as file:
        rows = list(csv.DictReader(file))
    assert sum(float(row["raw_reward"]) for row in rows) == pytest.approx(run.summary["mean_return"], abs=1e-4)
    assert float(rows[-1]["reward/extrinsic"]) > 1 > abs(float(rows[-2]["reward/extrinsic"]))  # the bonus at the end
    assert float(rows[0]["alpha.2"]) == pytest.approx(1 + math.log(2), abs=0.1)
