import re
from contextlib import closing

import cv2
import numpy as np
import pytest
import torch
from ale_py import ALEInterface, roms

import rlzoo
from rlzoo.assembly.build import build_trainer
from rlzoo.config.composition import typed
from rlzoo.config.env_factories import build_tests
from rlzoo.config.run import EvaluationConfig
from rlzoo.envs.atari.config import AtariConfig, AtariFrames
from rlzoo.envs.atari.emulators import Emulators
from rlzoo.inference.agent import Agent
from rlzoo.inference.episodes import playing
from rlzoo.inference.scores import Evaluation
from rlzoo.runs.periodic import Period, PeriodicChore
from rlzoo.runtime.seeds import Stream, derive, seeded_globals
from rlzoo.training.a3c import Supervisor

from helpers import assert_equal, episodes, saved, toy, weights
from learning import NO_LOG


@pytest.mark.slow
def test_one_worker_repeats_bit_for_bit():
    first, second = (rlzoo.train("algo=a3c", "env=cartpole", "backend.workers=1", "total_steps=1000") for _ in range(2))
    assert_equal(weights(first.dir), weights(second.dir))
    assert episodes(first.dir) == episodes(second.dir)
    assert saved(first.dir)["players"]["agent"]["policy"]["encoder.entries.0.standardizer.moments.count"] > 999


@pytest.mark.slow
@pytest.mark.usefixtures("forked_actors")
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


@pytest.mark.slow
@pytest.mark.usefixtures("forked_actors")
def test_a_worker_that_crashes_hands_in_the_episodes_that_it_has_learnt_from():
    """Each worker lives for 4 episodes, so 10 take two replacements and no more."""
    run = rlzoo.train(*breaking_worker("raise", 21), "total_steps=50", "backend.restarts=2")
    assert (run.summary["updates"], len(episodes(run.dir))) == (10, 10)
    assert (run.dir / "run.log").read_text().count("Another takes its place") == 2


@pytest.mark.parametrize(("fault", "step", "replaced"), [("raise", 5, False), ("die", 6, True)])
@pytest.mark.slow
@pytest.mark.usefixtures("forked_actors")
def test_a_worker_is_replaced_only_once_it_has_finished_a_segment(fault, step, replaced):
    with pytest.raises(rlzoo.RunError, match="Actor 0") as failure:
        rlzoo.train(*breaking_worker(fault, step), "total_steps=50", "backend.restarts=0")
    assert ("more than backend.restarts=0" in str(failure.value)) == replaced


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
@pytest.mark.usefixtures("forked_actors")
def test_the_defaults_balance_cartpole(seed):
    config = typed(rlzoo.compose("algo=a3c", "env=cartpole", f"seed={seed}"))
    scores = [0.0]
    with seeded_globals(int(derive(seed, Stream.LEARNER)[0])), closing(build_trainer(config)) as trainer:
        progress = trainer.progress
        make_envs = build_tests(config, config.env, [], trainer.player.policy)[""]

        def test():
            agent = Agent(trainer.player.policy.for_acting(), seed=seed)
            result = Evaluation()
            for _ in playing(agent, make_envs, EvaluationConfig(episodes=100, num_envs=100), seed, result):
                pass
            scores.append(result.mean)

        def has_passed_or_ended():
            return scores[-1] >= 475 or progress.steps >= config.total_steps

        chore = PeriodicChore(test, Period(every_steps=10_000), progress, lambda: progress.seconds)
        Supervisor(trainer, config).run(NO_LOG, [chore], has_passed_or_ended)
    assert scores[-1] >= 475
