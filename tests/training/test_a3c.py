import re

import cv2
import numpy as np
import pytest
import torch
from ale_py import ALEInterface, roms
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rlzoo
from rlzoo.envs.atari.config import AtariConfig, AtariFrames
from rlzoo.envs.atari.emulators import Emulators

from helpers import assert_equal, episodes, metrics, saved, toy, weights


def test_one_worker_repeats_bit_for_bit():
    first, second = (rlzoo.train("algo=a3c", "env=cartpole", "backend.workers=1", "total_steps=3000") for _ in range(2))
    assert_equal(weights(first.dir), weights(second.dir))
    assert episodes(first.dir) == episodes(second.dir)
    assert saved(first.dir)["players"]["agent"]["policy"]["encoder.entries.0.standardizer.moments.count"] > 2999


def test_workers_share_one_state_end_segments_with_episodes_survive_a_crash_and_resume():
    """Episodes of 5 steps make segments of 3 and 2. Each environment breaks on its 600th step."""
    settings = [
        "algo=a3c",
        *toy("Counter", blind=True, fault="raise", fault_at=600),
        "backend=hogwild",
        "unroll_length=3",
    ]
    debug = ["log.histograms.every_steps=100", "log.dumps.every_steps=100", "algo.gamma=0.5", "preprocess=none"]
    run = rlzoo.train(*settings, *debug, "backend.workers=2", "total_steps=1500", "optimizer.lr=0.01")
    steps, updates = run.summary["steps"], run.summary["updates"]
    assert 1500 <= steps <= 1506
    assert steps / updates == pytest.approx(2.5, abs=0.05)
    assert len(episodes(run.dir)) == pytest.approx(steps / 5, abs=6)
    assert "the toy broke" in (run.dir / "run.log").read_text()
    assert rlzoo.load(run.dir).value(np.zeros((1, 1)))[0] == pytest.approx(2, abs=0.1)  # a time limit bootstraps

    before = saved(run.dir)["players"]["agent"]["optimizer"]["state"]
    assert all(state["square"].max() < 0.9 for state in before.values())
    resumed = rlzoo.train(
        f"resume={run.dir}", f"total_steps={steps + 1}", "backend.workers=1", "optimizer.alpha=0.999999"
    )
    after = saved(run.dir)["players"]["agent"]["optimizer"]["state"]
    torch.testing.assert_close([x["square"] for x in after.values()], [x["square"] for x in before.values()])
    assert resumed.summary["updates"] == updates + 1


def breaking_worker(fault, step):
    task = toy("Counter", fault=fault, fault_at=step)
    return ["algo=a3c", *task, "backend=hogwild", "backend.workers=1", "unroll_length=5", "preprocess=none"]


def test_a_worker_that_crashes_hands_in_the_episodes_that_it_has_learnt_from():
    """Each worker lives for 4 episodes, so 10 take two replacements and no more."""
    run = rlzoo.train(*breaking_worker("raise", 21), "total_steps=50", "backend.restarts=2")
    assert (run.summary["updates"], len(episodes(run.dir))) == (10, 10)
    assert (run.dir / "run.log").read_text().count("Another takes its place") == 2


@pytest.mark.parametrize(("fault", "step", "replaced"), [("raise", 5, False), ("die", 6, True)])
def test_a_worker_is_replaced_only_once_it_has_finished_a_segment(fault, step, replaced):
    with pytest.raises(rlzoo.RunError, match="Actor 0") as failure:
        rlzoo.train(*breaking_worker(fault, step), "total_steps=50", "backend.restarts=0")
    assert ("more than backend.restarts=0" in str(failure.value)) == replaced


def test_histograms_dumps_and_each_terms_gradient_are_recorded_and_change_nothing():
    settings = [
        "algo=a2c",
        *toy("Cue", obs="image"),
        "num_envs=2",
        "unroll_length=4",
        "warmup_steps=0",
        "total_steps=32",
    ]
    run = rlzoo.train(*settings, "log.histograms.every_steps=16", "log.dumps.every_steps=16")
    tags = EventAccumulator(str(run.dir / "tensorboard")).Reload().Tags()["histograms"]
    assert {tag.partition("/")[0] for tag in tags} == {"weights", "gradients", "outputs", "exp_avg", "exp_avg_sq"}
    assert "outputs/encoder.entries.0.convs.0" in tags
    dump, row = np.load(run.dir / "dumps/step_000000000032.npz"), metrics(run.dir)[-1]
    assert (dump["obs/obs"].shape[:2], dump["target"].shape) == ((4, 2), (4, 2, 1))
    assert min(row[f"grad_norm/{name}"] for name in ("policy_loss", "value_loss", "entropy", "clipped")) > 0
    assert_equal(weights(run.dir), weights(rlzoo.train(*settings).dir))


@pytest.mark.parametrize("convention", ["a3c", "a3c_pong"])
def test_the_preprocessors_equal_a_plain_emulator(convention):
    generic, ale = convention == "a3c", ALEInterface()
    ale.setFloat("repeat_action_probability", 0)
    ale.loadROM(roms.get_rom_path("pong"))
    ale.reset_game()
    screens = [ale.getScreenRGB(), *((ale.act(0), ale.getScreenRGB())[1] for _ in range(120))]

    def frame(t):
        if generic:
            grey = np.maximum(screens[t - 1], screens[t]) @ [0.299, 0.587, 0.114]
            return cv2.resize(grey, (84, 84), interpolation=cv2.INTER_LINEAR)
        return 255 * (np.pad(screens[t].mean(2)[34:194][::2, ::2] / 255, 2) > 0.4)

    frames = AtariFrames(convention=convention, fire=False, noop_max=0, max_pool=generic)
    envs = Emulators(AtariConfig(game="pong"), frames, 1)
    obs = [envs.reset([0])["obs"][0], *(envs.step(np.array([0])).obs["obs"][0] for _ in range(25))]
    np.testing.assert_allclose(obs, [[frame(generic + 4 * (t + k)) for k in range(4)] for t in range(26)], atol=1.5)


def test_environments_draw_their_own_idle_starts_and_frames_can_be_numbered():
    envs = Emulators(AtariConfig(game="pong"), AtariFrames(convention="a3c", fire=False, number_frames=True), 3)
    numbered = envs.reset([1, 2, 3])["obs"]
    assert len({game.ale.getEpisodeFrameNumber() for game in envs.games}) == 3
    assert (numbered[:, :, 20:30, :20].max((2, 3)) > 200).all()
    assert (numbered[:, :, 20:30, 42:60].max((2, 3)) > 200).all()


@pytest.mark.parametrize(
    ("override", "reason"),
    [("optimizer=adam", "optimizer=rmsprop_tf"), ("optimizer.schedule={final:0,span:10}", "to 0 before total_steps")],
)
def test_refusals(override, reason):
    with pytest.raises(rlzoo.ConfigError, match=re.escape(reason)):
        rlzoo.train("algo=a3c", "env=cartpole", override)


@pytest.mark.learning
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_defaults_balance_cartpole(seed):
    assert rlzoo.evaluate(rlzoo.train("algo=a3c", "env=cartpole", f"seed={seed}").dir).mean >= 475
