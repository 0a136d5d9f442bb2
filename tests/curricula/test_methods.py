import runpy
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rlzoo
from rlzoo.envs.maze.config import MazeConfig
from rlzoo.envs.maze.family import Maze

from helpers import ROOT, assert_equal, episodes, metrics, saved, trainer_for, weights

pytestmark = pytest.mark.usefixtures("forked_actors")

METHODS = sorted({path.stem for path in (ROOT / "conf/curriculum").iterdir()} - {"none"})
TINY = ["env=maze", "env.size=6", "env.walls=4", "env.max_episode_steps=12", "num_envs=4", "unroll_length=12"]
TINY += ["network.core_size=8", "test.every_steps=null", "backend.workers=2"]


BOX2D = {
    "walker": ["env=walker", "env.max_episode_steps=6"],
    "car": ["env=car_racing", "env={max_frames:6,repeat:1,control_points:4,stack:1}", "network.image_layers=[8]"],
}


def hurried(method):
    """Return settings with which a method goes through all its phases in a few cycles."""
    own = rlzoo.compose(f"algo={method}", *TINY).curriculum
    return {
        "sfl": ["curriculum={candidates:8,keep:3,period:2,unrolls:2}"],
        "level_set": ["curriculum.count=6", "unroll_length=7"],
        "alp_gmm": ["curriculum.alp_gmm={fit_every:10,most_components:3}"],
    }.get(method, ["curriculum.buffer.capacity=6"] if own.get("buffer") else [])


@pytest.mark.slow
@pytest.mark.parametrize("method", [*METHODS, "ued"])
def test_each_method_runs_on_its_defaults(method):
    assert rlzoo.train(f"algo={method}", "env=maze", "max_steps=1").summary["steps"] >= 8192


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_each_method_resumes_exactly_and_the_backend_makes_no_difference(method):
    # A backend only carries plans and weights. These send all kinds: two students', and plans that restart nothing.
    backend = "processes" if method in ("repaired", "level_set") else "inline"
    settings = [f"algo={method}", *TINY, *hurried(method), "algo={epochs:1,minibatches:2}", "total_steps=576"]
    whole = rlzoo.train(*settings, "backend=inline")
    parted = rlzoo.train(*settings, f"backend={backend}", "max_steps=280")
    rlzoo.train(f"resume={parted.dir}", "backend=inline", "max_steps=null")
    for key in ("players", "curriculum"):
        assert_equal(saved(parted.dir)[key], saved(whole.dir)[key])
    assert episodes(parted.dir) == episodes(whole.dir)
    assert whole.summary["updates"] > 3


@pytest.mark.slow
@pytest.mark.parametrize("family", BOX2D)
@pytest.mark.parametrize("method", ["dr", "accel", "repaired", "alp_gmm", "sfl", "level_set"])
def test_each_source_of_levels_moves_the_weights_on_the_walker_and_the_car(method, family):
    """The other methods ask nothing more of a level family than these do."""
    small = [
        "num_envs=4",
        "unroll_length=7",
        "algo={epochs:1,minibatches:1}",
        "backend=inline",
        "test.every_steps=null",
    ]
    run = rlzoo.train(f"algo={method}", *BOX2D[family], *small, *hurried(method), "total_steps=170")
    assert run.summary["updates"] > 0
    # Biases start at 0, so these have had a gradient.
    assert weights(run.dir)["policy_head.bias"].any()
    assert weights(run.dir)["value_head.bias"].any()
    assert list(run.dir.glob("levels/*.png"))


@pytest.mark.parametrize("setting", ["env=walker env.terrain=Plain", "env=car_racing env.tracks=[Oval]"])
@pytest.mark.parametrize(("method", "reason"), [("accel", "edits levels"), ("paired", "no design process")])
def test_fixed_terrains_and_circuits_cannot_be_edited_or_designed(setting, method, reason):
    with pytest.raises(rlzoo.ConfigError, match=reason):
        rlzoo.train(f"algo={method}", *setting.split(), "backend=inline", "num_envs=1")


@pytest.mark.slow
def test_the_seed_reaches_levels_and_every_player():
    def fingerprint(seed):
        state = saved(rlzoo.train("algo=repaired", *TINY, f"seed={seed}", "total_steps=1").dir)
        weights = [player["policy"]["policy_head.weight"].sum().item() for player in state["players"].values()]
        return {*weights, str(state["curriculum"]["buffers"]["agent"]["levels"])}

    assert len(fingerprint(1) | fingerprint(2)) == 8


@pytest.mark.slow
@pytest.mark.parametrize("pair", ["vtrace plr", "a2c accel", "vtrace cloned_paired", "a2c repaired", "vtrace sfl"])
def test_any_learner_can_be_the_student(pair):
    algo, method = pair.split()
    run = rlzoo.train(f"algo={algo}", f"curriculum={method}", *TINY, *hurried(method), "total_steps=288")
    assert run.summary["updates"] > 1


def test_steps_count_the_agents_unrolls_and_updates_those_it_learnt_from():
    settings = ["algo=accel_paired", *TINY, *hurried("accel"), "total_steps=480"]
    state = saved(rlzoo.train(*settings).dir)
    progress = state["progress"]
    assert (
        progress["steps"]
        == 48 * (progress["cycles"] + progress["updates"])
        == 48 * state["collector"]["collected"] // 2
    )


def test_unrolls_grow_to_hold_an_episode():
    assert rlzoo.compose("algo=robust_plr", "env=gym", "env.id=CartPole-v1").unroll_length == 500
    assert rlzoo.compose("algo=level_set", "env=gym", "env.id=CartPole-v1").unroll_length < 500


@pytest.mark.slow
def test_a_run_keeps_tests_pictures_tables_and_archives_on_their_own_beats():
    beats = ["test.every_cycles=4", "log.pictures={every_cycles:4,count:3}", "log.tables.every_updates=1000"]
    beats += ["checkpoint.archive.every_cycles=4", "checkpoint.keep=1", "curriculum.log_action_complexity=true"]
    tests = ["test.levels=[SmallCorridor,FourRooms]", "test.episodes=2", "test.max_episode_steps=5"]
    run = rlzoo.train("algo=repaired", *TINY, *hurried("plr"), *beats, *tests, "total_steps=480")
    rows = [row for row in metrics(run.dir) if "test_solve_rate" in row]
    assert [row["step"] for row in rows] == [192, 384, 480]
    assert {"antagonist/test_solve_rate/FourRooms", "teacher/reward", "new_levels/action_complexity"} < rows[0].keys()
    assert {"replayed_levels/shortest_path", "buffer/solvable", "antagonist_buffer/max_score"} < rows[-1].keys()
    assert [Image.open(path).width for path in (run.dir / "levels").glob("*.png")] == [6 + 3 * (72 + 6)] * 3
    assert len(EventAccumulator(str(run.dir / "tensorboard")).Reload().Images("levels")) == 3
    tables = np.load(run.dir / "levels/step_000000000480.npz")
    assert (tables["buffer_probabilities"].sum(), tables["buffer_levels"].shape) == (pytest.approx(1), (6, 4, 4))
    old, new, other = rlzoo.load(run.dir, checkpoint=192), rlzoo.load(run.dir), rlzoo.load(run.dir, player="antagonist")
    assert len({agent.policy.policy_head.weight.sum().item() for agent in (old, new, other)}) == 3
    with pytest.raises(rlzoo.ConfigError, match="Unknown student 'teacher'"):
        rlzoo.load(run.dir, player="teacher")
    with pytest.raises(rlzoo.ConfigError, match=r"cannot change curriculum\.buffer"):
        rlzoo.train(f"resume={run.dir}", "curriculum.buffer.capacity=7")


def test_evaluate_prints_solve_rates_by_maze(command, tmp_path):
    (tmp_path / "near.txt").write_text("SG\n")
    (tmp_path / "shut.txt").write_text("S#G\n")
    run = rlzoo.train("algo=dr", *TINY, "network.core=gru", "preprocess=frame_stack", "total_steps=1")
    result = rlzoo.evaluate(run.dir, episodes=30, levels=["near.txt", "shut.txt"])
    assert (result.tests["shut"].solve_rate, result.tests["shut"].lengths) == (0, [30] * 30)
    assert 0.5 < result.tests["near"].solve_rate == 2 * result.metrics()["test_solve_rate"]
    assert not rlzoo.evaluate(run.dir, episodes=1, levels=[]).tests
    code, out, _ = command("evaluate", run.dir, "episodes=1", "max_episode_steps=3")
    assert code == 0
    assert [line.split()[:2] for line in out.splitlines()[2:4]] == [["Labyrinth", "0.00"], ["Labyrinth2", "0.00"]]
    assert len(out.splitlines()) == 13


@pytest.mark.slow
@pytest.mark.parametrize(
    ("experiment", "player", "weights"),
    [("maze25_plr", "agent", 433_953), ("maze25_paired", "teacher", 225), ("maze25_repaired", "teacher", 14)],
)
def test_the_published_networks_have_their_sizes(experiment, player, weights):
    quick_start = ["curriculum.teacher.network.init=glorot"] if player == "teacher" else []
    with trainer_for(f"experiment={experiment}", "backend=inline", *quick_start) as trainer:
        count = sum(weight.numel() for weight in trainer.curriculum.players[player].policy.parameters())
    assert (count if player == "agent" else round(count / 1e5)) == weights  # teachers: 22.5M and 1.4M


@pytest.mark.slow
def test_a_global_critic_sees_the_grid_and_its_policy_does_not():
    run = rlzoo.train(
        "algo=dr", "env=maze", "network=maze_global_critic", "num_envs=4", "total_steps=1", "test.every_steps=null"
    )
    agent, envs = rlzoo.load(run.dir), Maze(MazeConfig(full_grid=True))(1)
    obs = {name: torch.from_numpy(x)[None] for name, x in envs.reset([0]).items()}
    outputs = [
        agent.policy(obs | {"grid": obs["grid"] * k}, agent.policy.initial_state(1), torch.zeros(1, 1, dtype=bool))
        for k in (0, 1)
    ]
    assert agent.policy.critic.size == 400
    assert_equal(outputs[0][0], outputs[1][0])
    assert outputs[0][1] != outputs[1][1]
    assert len(rlzoo.evaluate(run.dir, episodes=1, max_episode_steps=2).tests) == 10


@pytest.mark.slow
def test_a_global_policy_is_tested_only_on_mazes_of_its_size():
    run = rlzoo.train(
        "algo=dr", "env=maze", "network=maze_global_policy", "num_envs=4", "total_steps=1", "test.every_steps=null"
    )
    assert rlzoo.load(run.dir).policy.encoder.size == 405
    assert len(rlzoo.evaluate(run.dir, episodes=1, max_episode_steps=2).tests) == 9
    with pytest.raises(rlzoo.ConfigError, match="cannot play LargeCorridor"):
        rlzoo.evaluate(run.dir, levels="LargeCorridor")


def stages(*overrides, steps):
    """Train in launches of so many steps, and yield the run after each, so that a test can stop once it has passed."""
    run = rlzoo.train(*overrides, f"max_steps={steps}")
    yield run
    while run.summary["steps"] < rlzoo.compose(f"resume={run.dir}").total_steps:
        run = rlzoo.train(f"resume={run.dir}", f"max_steps={steps}")
        yield run


@pytest.mark.learning
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_example_family_grows_its_levels_and_is_learnt(seed, monkeypatch, capsys):
    settings = ["backend=inline", "run_dir=run", "resume=auto", "max_steps=20000", "log.every_cycles=2", f"seed={seed}"]
    monkeypatch.setattr(sys, "argv", ["stepping_stones.py", *settings])
    for _ in range(8):  # launches, which use up its budget
        runpy.run_path(str(ROOT / "examples/stepping_stones.py"), run_name="__main__")
        widths = [row["buffer/width"] for row in metrics("run")]
        mean_return = float(capsys.readouterr().out.splitlines()[-1].split()[2])
        if widths[-1] > 8 and mean_return > 0.7:
            break
    assert widths[0] < 3 < 8 < widths[-1]
    assert mean_return > 0.7


@pytest.mark.learning
@pytest.mark.parametrize("method", ["dr", "robust_plr", "accel"])
def test_small_mazes_are_learnt(method):
    small = ["env.size=7", "env.walls=6", "env.max_episode_steps=32", "unroll_length=32", "test.every_steps=null"]
    runs = stages(f"algo={method}", "env=maze", *small, "total_steps=2e5", steps=20_000)
    assert any(rlzoo.evaluate(run, levels=[]).solve_rate > 0.85 for run in runs)
