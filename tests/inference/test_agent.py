import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import rlzoo
from rlzoo.runs import checkpoints

from helpers import python, toy


@pytest.mark.slow
def test_a_new_process_acts_the_same_from_one_file_and_acting_moves_no_statistics():
    run = rlzoo.train("algo=ppo", *toy("Counter", offset=1000), "total_steps=4000")
    agent, obs = rlzoo.load(run.dir), np.linspace(999, 1005, 20)[:, None]
    expected = [agent.value(obs).tolist(), agent.act(obs).tolist()]
    assert len(set(expected[0])) == 20  # unnormalised, they would all be clipped to one number
    agent.act(obs + 1e6)
    assert agent.value(obs).tolist() == expected[0]
    rlzoo.evaluate(run.dir, episodes=5)
    shutil.copy(checkpoints.find(run.dir), "alone.pt")
    shutil.rmtree(run.dir)
    script = f"""
import rlzoo, toy_envs
agent, obs = rlzoo.load("alone.pt"), {obs.tolist()}
print([agent.value(obs).tolist(), agent.act(obs).tolist()])
"""
    assert json.loads(python("-c", script)) == expected


def test_an_agent_takes_nested_observations_and_remembers_until_reset():
    task = toy("Cue", obs="dict", action="continuous")
    agent = rlzoo.load(rlzoo.train(*task, "network={core:gru,core_size:8}", "warmup_steps=0", "total_steps=1").dir)
    obs = {"camera": np.zeros((2, 1, 8, 8), np.uint8), "arm": {"a.b": (np.ones((2, 2), int), np.ones((2, 2), int))}}
    first, second = agent.act(obs, greedy=True), agent.act(obs, greedy=True)
    assert ((first >= 10) & (first <= 20)).all()
    agent.reset([True, False])
    third = agent.act(obs, greedy=True)
    np.testing.assert_allclose(third[0], first[0], rtol=1e-7)
    assert not np.array_equal(first[1], second[1])
    assert not np.array_equal(first[1], third[1])


def test_a_critic_with_a_memory_and_entries_of_its_own_follows_the_steps_that_act_is_shown():
    network = ["network.core=gru", "network.core_size=8", "network.separate=true", "network.critic_keys=[door]"]
    agent = rlzoo.load(rlzoo.train("algo=ppo", *toy("Doors"), *network, "total_steps=1").dir)
    steps = {"door": torch.tensor([[0], [2], [1]]), "action_mask": torch.ones(3, 1, 3, dtype=torch.int8)}
    _, expected = agent.policy(steps, agent.policy.initial_state(1), torch.zeros(3, 1, dtype=torch.bool))
    for t in range(3):
        obs = {name: entry[t].numpy() for name, entry in steps.items()}
        assert agent.value(obs).item() == pytest.approx(expected[t].item() * agent.reward_scale, abs=1e-5)
        agent.act(obs)
    agent.act({"action_mask": obs["action_mask"]})
    with pytest.raises(rlzoo.ConfigError, match="missed the steps"):
        agent.value(obs)


def test_a_value_has_affine_scaling_undone_and_is_refused_under_a_shift():
    def agent(function, steps):
        task = [*toy("Counter", length=1, terminal=True, reward=2), f"preprocess.shape_reward.functions=[{function}]"]
        return rlzoo.load(rlzoo.train("algo=ppo", "preprocess=none", *task, f"total_steps={steps}").dir)

    assert agent("{name:affine,scale:0.25}", 8000).value([[0.0]]).item() == pytest.approx(2, abs=0.05)
    with pytest.raises(rlzoo.ConfigError, match="had shifted"):
        agent("{name:affine,shift:1}", 1).value([[0.0]])


@pytest.mark.parametrize(("door", "mask", "cause"), [(3, 1, "gave 3 for 'door'"), (0, 256, "do not fit int8")])
def test_an_agent_refuses_what_is_outside_its_spaces(door, mask, cause):
    agent = rlzoo.load(rlzoo.train("algo=ppo", *toy("Doors"), "total_steps=1").dir)
    with pytest.raises(rlzoo.ConfigError, match=cause):
        agent.act({"door": [door], "action_mask": [[mask, 0, 0]]})


def test_an_observation_of_another_shape_is_refused(small_run):
    with pytest.raises(rlzoo.ConfigError, match="must have shape"):
        rlzoo.load(small_run.dir).act(np.zeros(5))


def test_evaluation_does_not_favour_short_episodes():
    run = rlzoo.train(*toy("Lottery"), "total_steps=1")
    result = rlzoo.evaluate(run.dir, episodes=200, num_envs=200)
    assert len(result.returns) == 200
    assert result.mean == pytest.approx(20.5, abs=4)  # the first 200 to finish would nearly all be 1


def test_evaluation_is_seeded_sampled_and_takes_overrides(small_run, command):
    def returns(*overrides, **options):
        return rlzoo.evaluate(small_run.dir, *overrides, episodes=11, num_envs=4, **options).returns

    assert len(returns()) == 11
    assert returns() == returns() != returns(seed=5)
    assert returns() != returns(greedy=True) != returns(greedy=True, checkpoint=0)
    assert returns("env.max_episode_steps=3") == returns(max_episode_steps=3) == [3] * 11
    _, output, _ = command(
        "evaluate", "small", "episodes=7", "env.max_episode_steps=3", "checkpoint=step_000000000000.pt"
    )
    assert "mean return 3.00" in output
    assert "7 episodes" in output


@pytest.mark.slow
def test_greedy_atari_games_differ_and_are_whole():
    tiny = ["num_envs=1", "backend=inline", "total_steps=1", "preprocess.atari.stack=2", "network.image_layers=[16]"]
    result = rlzoo.evaluate(rlzoo.train("env=space_invaders", *tiny).dir, episodes=4, greedy=True)
    assert len(set(result.lengths)) > 1
    assert min(result.lengths) > 250


@pytest.mark.parametrize(
    ("env", "size"), [("cartpole", (600, 400)), ("pong", (160, 210)), ("gym env.id=Acrobot-v1", (500, 500))]
)
@pytest.mark.slow
def test_play_writes_a_new_gif_each_time(command, env, size):
    run = rlzoo.train(*f"env={env}".split(), "num_envs=1", "backend=inline", "total_steps=1")
    for number in (1, 2):
        assert command("play", run.dir, "max_episode_steps=30")[0] == 0
        with Image.open(run.dir / f"play_{number}.gif") as gif:
            assert (gif.size, gif.n_frames > 3) == (size, True)
    assert "already exists" in command("play", run.dir, f"output={run.dir}/play_1.gif")[2]


def test_play_shows_one_named_test(command):
    one_step = ["network.core_size=8", "num_envs=2", "unroll_length=2", "algo.minibatches=1", "total_steps=1"]
    run = rlzoo.train("algo=dr", "env=maze", *one_step, "test.every_steps=null").dir
    ways = [[], ["levels=Labyrinth"], ["env.mazes=[Labyrinth]"]]
    assert [command("play", run, "max_episode_steps=5", *way)[0] for way in ways] == [0, 0, 0]
    trained, named, chosen = ((run / f"play_{number}.gif").read_bytes() for number in (1, 2, 3))
    assert trained != named == chosen
    assert "one test at a time" in command("play", run, "levels=standard")[2]
    assert "Write a list as levels=[a,b]" in command("play", run, "levels=Labyrinth,Maze")[2]


def test_play_can_use_a_window(small_run, caplog):
    with caplog.at_level("INFO"):
        assert rlzoo.play(small_run.dir, window=True, steps_per_second=1000, episodes=2) is None
    assert "over 2 episodes" in caplog.text
    assert not list(Path().rglob("*.gif"))
