import signal
import time
from pathlib import Path

import pytest
import torch

import rlzoo
from rlzoo.algos.ppo import PPO, PPOConfig
from rlzoo.config.composition import reopen, typed
from rlzoo.config.resuming import check_resumable
from rlzoo.optim.schedule import Schedule
from rlzoo.runs import checkpoints
from rlzoo.schema import Fixed, settings

from helpers import assert_equal, contents, episodes, metrics, running, saved, summary, toy, wait_for, weights

pytestmark = pytest.mark.usefixtures("forked_actors")

CYCLE = ["num_envs=8", "unroll_length=12"]


@pytest.mark.parametrize(
    "options",
    [
        "algo=ppo env=cartpole network={core:lstm,core_size:8} algo.epochs=1 algo.popart=true "
        "algo.clip_schedule={shape:linear,span:5000}",
        "algo=a2c env=pendulum env.max_episode_steps=50 preprocess=[control,add_timestep,frame_stack]",
        "algo=vtrace env=cartpole optimizer=rmsprop replay.capacity=600 replay.batch_size=6",
        "algo=vtrace env=cartpole backend=processes backend.workers=1 backend.max_lag=2",
        "algo=acer env=pendulum env.max_episode_steps=50 intrinsic=rnd optimizer=elastic_average replay.prefetch=2",
        "algo=ppo env=cartpole intrinsic=counts replay=poer replay.capacity=120 algo.critic_lr=1e-3 algo.epochs=1",
        "algo=vtrace env=cartpole replay=elite replay.insertion=elite replay.capacity=600 replay.anneal_draws=15",
        "algo=a2c env=cartpole replay=attentive replay.more.other={share:0.2,sampling:proportional,insertion:priority}",
    ],
)
@pytest.mark.slow
def test_twenty_cycles_equal_ten_a_restart_and_ten_more(options):
    whole = rlzoo.train(*options.split(), *CYCLE, "total_steps=1920")
    halves = rlzoo.train(*options.split(), *CYCLE, "total_steps=960")
    assert rlzoo.train(f"resume={halves.dir}", "total_steps=1920").summary["updates"] == whole.summary["updates"]
    assert_equal(weights(halves.dir), weights(whole.dir))
    assert episodes(halves.dir) == episodes(whole.dir) != []


@pytest.mark.slow
def test_a_run_resumes_with_other_workers_and_in_another_precision():
    whole = rlzoo.train("env=cartpole", *CYCLE, "total_steps=384")
    halves = rlzoo.train("env=cartpole", *CYCLE, "total_steps=384", "max_steps=192")
    rlzoo.train(f"resume={halves.dir}", "backend=processes", "backend.workers=3", "precision=fp64")
    torch.testing.assert_close(weights(halves.dir), weights(whole.dir), check_dtype=False, atol=1e-4, rtol=1e-4)


def test_the_log_says_when_episodes_could_not_be_restored():
    run = rlzoo.train(*toy("Counter"), *CYCLE, "total_steps=96")
    rlzoo.train(*toy("Counter"), f"resume={run.dir}", "total_steps=192")
    assert "episodes restart" in (run.dir / "run.log").read_text()
    assert {row["return"] for row in episodes(run.dir)} == {5}


@pytest.mark.slow
def test_a_kill_during_a_save_resumes_into_one_curve():
    options = ["algo=ppo", "env=cartpole", *CYCLE, "network.towers=[512,512]", "algo.epochs=1", "log.every_steps=1"]
    # A budget of up to a million steps leaves the rate's schedule as it is.
    with running(*options, "checkpoint.every_steps=288", "total_steps=1e6") as process:
        wait_for(lambda: len(checkpoints.listed(Path("run"))) > 1)
        while True:
            wait_for(lambda: any(Path("run/checkpoints").glob(".*.partial")))
            process.send_signal(signal.SIGSTOP)
            time.sleep(0.05)
            if any(Path("run/checkpoints").glob(".*.partial")):
                break
            process.send_signal(signal.SIGCONT)
    kept = saved("run")["progress"]["steps"]
    assert metrics("run")[-1]["step"] > kept
    rlzoo.train("resume=run", f"total_steps={kept + 960}")
    whole = rlzoo.train(*options, f"total_steps={kept + 960}")
    assert [row["step"] for row in metrics("run")] == list(range(96, kept + 961, 96))
    assert episodes("run") == episodes(whole.dir)
    assert_equal(weights("run"), weights(whole.dir))
    assert not any(Path("run/checkpoints").glob(".*"))


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("algo=a2c", "algo.name"),
        ("env=pendulum", "env.name"),
        ("num_envs=8", "num_envs"),
        ("network.towers=[8]", "network.towers"),
        ("preprocess=none", "preprocess"),
        ("run_dir=elsewhere", "stays in its folder"),
        ("experiment=impala", "experiment"),
    ],
)
def test_an_override_that_the_saved_state_cannot_follow_is_refused(small_run, override, cause):
    before = contents(small_run.dir)
    with pytest.raises(rlzoo.ConfigError, match=cause):
        rlzoo.train(f"resume={small_run.dir}", override)
    assert contents(small_run.dir) == before


@pytest.mark.parametrize(
    ("start", "free", "fixed"),
    [
        ("optimizer=elastic_average optimizer.inner.name=sgd", "optimizer.period=3", "optimizer.inner.momentum=0.5"),
        ("replay=uniform replay.more={old:{share:0.1}}", "replay.more.old.share=0.2", "replay.more.old.capacity=500"),
        ("replay=uniform replay.more={old:{share:0.1}}", "replay.min_steps=5", "replay.more={new:{share:0.1}}"),
        ("algo=paired env=maze", "curriculum.teacher.clip_reward=1", "curriculum.teacher.network={core:gru}"),
        ("algo=paired env=maze", "curriculum.antagonist.optimizer.lr=1", "curriculum.antagonist.optimizer.name=sgd"),
        ("algo=accel env=maze", "curriculum.editor=null", "curriculum.buffer.score=value_l1"),
        ("algo=plr env=maze", "curriculum.buffer.temperature=1", "curriculum.buffer=null"),
        ("env=pong", "preprocess.atari.noop_max=3", "preprocess.atari.stack=2"),
    ],
)
def test_fixed_settings_are_found_at_any_depth(start, free, fixed):
    saved = typed(rlzoo.compose("env=cartpole", *start.split())).resolved()
    check_resumable(saved, reopen(saved, [free]).resolved())
    with pytest.raises(rlzoo.ConfigError, match=f"cannot change {fixed.partition('=')[0]} from"):
        check_resumable(saved, reopen(saved, [fixed]).resolved())


def test_a_users_part_declares_its_own_fixed_settings():
    @settings
    class TabularConfig(PPOConfig):
        rows: Fixed[int] = 1
        phases: tuple[Schedule, ...] = ()

    @rlzoo.register("algo", "tabular")
    class Tabular(PPO):
        Config = TabularConfig

    run = rlzoo.train("algo=tabular", "env=cartpole", "total_steps=1")
    with pytest.raises(rlzoo.ConfigError, match=r"cannot change algo\.rows from 1 to 2"):
        rlzoo.train(f"resume={run.dir}", "algo.rows=2")
    assert rlzoo.compose(f"resume={run.dir}", "algo.phases=[{shape:linear}]").algo.phases[0].shape == "linear"


def test_a_moved_run_resumes_where_it_now_is(small_run):
    small_run.dir.rename("moved é=(1)")
    rlzoo.train("resume=moved é=(1)", "total_steps=512")
    assert summary("moved é=(1)")["steps"] == 512
    assert not small_run.dir.exists()


@pytest.mark.parametrize("with_optimizer", [False, True])
def test_init_from_starts_a_new_run_from_saved_weights(small_run, with_optimizer):
    options = ["algo=a2c", "env=cartpole", "num_envs=3", "seed=9", "total_steps=1"]
    run = rlzoo.train(*options, f"init_from={small_run.dir}", f"init_optimizer={with_optimizer}")
    start, source = (
        state["players"]["agent"] for state in (checkpoints.read(checkpoints.find(run.dir, "0")), saved(small_run.dir))
    )
    assert_equal(start["policy"], source["policy"])
    assert_equal(start["optimizer"], source["optimizer"] if with_optimizer else {"state": {}, "siblings": {}})
    assert run.summary["updates"] == 1
    with pytest.raises(rlzoo.ConfigError, match="do not fit"):
        rlzoo.train("env=pendulum", f"init_from={small_run.dir}")


def test_resuming_a_finished_run_changes_nothing(small_run):
    assert rlzoo.train("resume=small").summary == small_run.summary == summary("small")


def test_weights_are_not_put_under_another_activation(small_run):
    with pytest.raises(rlzoo.ConfigError, match=r"trained with network\.activation=tanh"):
        rlzoo.train("algo=ppo", "env=cartpole", "network=mlp_elu", f"init_from={small_run.dir}")
