import cmath

import numpy as np
import pytest
from ale_py import ALEInterface, roms
from gymnasium.utils.env_checker import check_env

import rlzoo
from rlzoo.envs.car_controller import CarController
from rlzoo.envs.deep_sea import DeepSea

from helpers import episodes, first_unroll


def test_only_one_path_through_deep_sea_pays():
    env, totals = DeepSea(size=5), []
    for path in np.ndindex(*[2] * 5):
        env.reset()
        totals.append(sum(env.step(action)[1] for action in path))
    assert sorted(totals)[-2:] == pytest.approx([0, 0.99])


def test_the_car_is_a_sound_environment_whose_road_is_smooth():
    check_env(CarController("rgb_array"), skip_render_check=True)
    env = CarController("rgb_array")
    for seed in range(20):
        env.reset(seed=seed)
        headings = np.unwrap(np.angle(np.diff(env.road)))
        assert abs(headings[0]) < 0.02
        assert abs(np.diff(headings)).max() < 0.04
        assert abs(headings[249]) < np.radians(31)
    assert (env.render()[160, 160] == (255, 0, 0)).all()


def test_the_car_is_paid_for_progress_in_the_middle_within_the_limit_and_crashes_on_discs():
    env = CarController()
    env.reset(seed=0)
    env.discs, env.radii, paid = env.discs[:0], env.radii[:0], 0
    for steps in range(1, 101):
        ahead = complex(*env._observe()["map"][0, 1, :2])
        before, (_, reward, terminated, truncated, _) = env.progress, env.step([cmath.phase(ahead) / np.radians(30), 1])
        off = abs(np.interp(np.linspace(0, 500, 50_001), np.arange(501), env.road) - env.position).min()
        expected = env.seconds * (min(env.speed, env.limit) * max(0, 1 - off / 0.1) - max(0, env.speed - env.limit))
        assert reward == pytest.approx(expected if env.progress > before else -0.1, abs=3e-3)
        paid += reward > 0
        if terminated or truncated:
            assert truncated == (steps == 100)
            break
    assert paid > 20
    env.reset(seed=0)
    env.discs, env.radii = np.array([0j]), np.array([2.0])
    assert env.step([0, 0])[1:3] == (-1, True)


@pytest.mark.slow
def test_ram_observations_stack_the_consoles_memory():
    plain = ["preprocess.atari.noop_max=0", "preprocess.atari.fire=false", "preprocess.select_actions.actions=[0]"]
    obs = first_unroll("env=breakout", "preprocess=atari_ram", *plain, "num_envs=1", "backend=inline").obs["obs"]
    ale = ALEInterface()
    ale.loadROM(roms.get_rom_path("breakout"))
    ale.reset_game()
    memories = [(ale.act(0), ale.getRAM().copy())[1] for _ in range(16)][3::4]
    np.testing.assert_array_equal(obs[4, 0, :, 0].T, memories)


@pytest.mark.slow
def test_rooms_are_counted_in_montezumas_revenge():
    short = ["env.max_frames=200", "num_envs=1", "total_steps=64", "backend=inline"]
    run = rlzoo.train("env=montezuma_revenge", "env.info_keys=[rooms]", *short)
    assert [row["info.rooms"] for row in episodes(run.dir)] == [1]
