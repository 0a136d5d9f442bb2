import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml

import rlzoo

from helpers import python, toy

POLE = ["env=cartpole"]
no_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["algo=vtrase"], "Did you mean 'vtrace'"),
        (["algo=PPO"], "Did you mean 'ppo'"),
        (["env=atlantsi"], "Did you mean 'atlantis'"),
        (["env=MsPacman"], "Did you mean 'ms_pacman'"),
        (["env.game=pnog"], "Did you mean 'pong'"),
        (["env=combat"], "cannot play"),
        (["env=Acrobat-v1"], "Did you mean 'Acrobot-v1'"),
        (["env=gym"], "env.id needs a value"),
        (["env=gym", "env.id=Acrobat-v1"], "Did you mean 'Acrobot-v1'"),
        (["env=gym", "env.id=nowhere:Thing-v0"], "No module named 'nowhere'"),
        (["env=gym", "env.id=CartPole-v1", "env.kwargs.colour=red"], "colour"),
        (["evalute", "somewhere"], "Did you mean 'evaluate'"),
        (["evaluate", "nowhere"], "nowhere does not exist"),
        (["evaluate", "."], "not a run folder"),
        (["evaluate", ".", "epsiodes=3"], "Did you mean 'episodes'"),
        (["export", ".", "outptu=a.pt2"], "Did you mean 'output'"),
        (["report"], "needs a folder of runs"),
        (["report", "nowhere"], "nowhere does not exist"),
        (["report", "."], "no runs in or under"),
        (["report", ".", "windwo=3"], "Did you mean 'window'"),
        (["report", ".", "by=a,b"], "by=[a,b]"),
        (["plot", ".", "points=0"], "points should be greater than or equal to 1"),
        (["plot", ".", "output=a.pdf"], "must be a .png file"),
        (["-m", "evaluate", "."], "-m is for training"),
        (["list", "-m"], "-m is for training"),
        (["report", ".", "--cfg"], "--cfg is for training"),
        (["--cfg", "play", "."], "--cfg is for training"),
        (["plot", ".", "--config-dir", "."], "--config-dir has no effect on plot"),
        (["-m", "--cfg", "seed=1,2"], "the config of one run"),
        (["evaluate", ".", "config_dirs=[mine]"], "--config-dir DIR"),
        (["evaluate", ".", "--config", "a.yaml"], "--config is for training"),
        (["--config", "a.yaml", "--config", "b.yaml"], "takes one file"),
        (["--config", "nowhere.yaml"], "Cannot read the config file nowhere.yaml"),
        (["resume=nowhere"], "nowhere does not exist"),
        ([*POLE, "algo.gama=0.9"], "Did you mean 'algo.gamma'"),
        ([*POLE, "+algo.gama=0.9"], "Did you mean 'algo.gamma'"),
        ([*POLE, "++total_step=5"], "Did you mean 'total_steps'"),
        ([*POLE, "optimiser=adam"], "Did you mean 'optimizer'"),
        ([*POLE, "optimizer.schedule.shap=linear"], "Did you mean 'optimizer.schedule.shape'"),
        ([*POLE, "preprocess.frame_stak.frames=2"], "Did you mean 'frame_stack'"),
        ([*POLE, "algo.gamma=1.5"], "algo.gamma should be less than or equal to 1, got 1.5"),
        ([*POLE, "optimizer.lr=nan"], "optimizer.lr should be a finite number"),
        ([*POLE, "num_envs=0"], "num_envs should be greater than or equal to 1"),
        ([*POLE, "total_steps=2.5"], "total_steps should be a valid integer"),
        ([*POLE, "log.console=maybe"], "log.console should be a valid boolean"),
        ([*POLE, "network.core=rnn"], "'lstm' or 'gru'"),
        ([*POLE, "seed=1,2"], "Add -m"),
        ([*POLE, "seed"], "Expected an override"),
        ([*POLE, "seed=${nothing}"], "'nothing' not found"),
        ([*POLE, "~algo"], "Unknown algo"),
        ([*POLE, "algo=ppo", "network.core=gru", "num_envs=2"], "whole environments"),
        ([*POLE, "preprocess=atari"], "for games chosen by name"),
        ([*POLE, "preprocess=rescale_action"], "needs continuous actions"),
        ([*POLE, "replay.capacity=1e13"], "of memory is free"),
        ([*POLE, "num_envs=1e9"], "of memory is free"),
        (["env=pong", "preprocess=none"], "need the `atari` entry"),
        (["env=pendulum", "algo.mask=implied"], "Discrete action space"),
        ([*POLE, "hydra.verbose=true"], "only in a sweep"),
        (["env=gym", "env.id=FrozenLake-v1", "env.kwargs.map_name=5x5"], "KeyError: '5x5'"),
        ([*toy("Counter"), "test.env.kwargs.typo=1"], "typo"),
        ([*toy("Counter"), "test.env.id=Acrobot-v1"], "test.env changes"),
        (toy("Cue", obs="history"), "Sequence at 'past'"),
        (toy("Cue", obs="sequence"), "Unsupported observation space Sequence"),
        (toy("Cue", action="text"), "Unsupported action space Text"),
        ([*POLE, "device=cpu", "cuda_graphs=true"], "needs a GPU"),
        pytest.param([*POLE, "device=cuda"], "needs a GPU", marks=no_gpu),
        pytest.param([*POLE, "backend.device=cuda"], "needs a GPU", marks=no_gpu),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_bad_input_gets_a_short_message_and_leaves_no_files(command, words, message):
    code, _, errors = command(*words)
    assert code == 2
    assert message in errors
    assert len(errors.splitlines()) == 1
    assert [path for path in Path().rglob("*") if path != Path("runs")] == []


def test_running_out_of_memory_is_said_plainly(command):
    code, _, errors = command(*POLE, "network.towers=[1e14]")
    assert (code, errors.split(".")[0]) == (1, "Error: Out of memory")


def test_list_has_a_line_for_each_option(command):
    lines = dict(line.split(maxsplit=1) for line in command("list")[1].splitlines() if len(line.split()) > 1)
    assert lines.keys() >= {
        "algo=ppo",
        "env=montezuma_revenge",
        "replay=uniform",
        "backend=processes",
        "experiment=impala",
    }
    assert "env=combat" not in lines


def test_the_whole_config_can_be_printed(command):
    assert yaml.safe_load(command("--cfg", "algo=ppo", "env=cartpole")[1])["algo"]["clip"] == 0.2


@pytest.mark.slow
def test_importing_and_listing_need_no_torch_and_change_no_global_state():
    script = """
import logging, os, sys
environment = dict(os.environ)
import rlzoo, rlzoo.__main__
assert os.environ == environment and not logging.getLogger().handlers and "hydra" not in sys.modules
rlzoo.__main__.main(["list", "algo"])
assert "torch" not in sys.modules
"""
    assert "algo=a2c" in python("-c", script)


@pytest.mark.slow
def test_the_commands_on_a_saved_run_read_the_users_options(command, small_run):
    Path("mine/env").mkdir(parents=True)
    Path("mine/env/brief.yaml").write_text("name: cartpole\nmax_episode_steps: 3")
    words = [small_run.dir, "env=brief", "--config-dir", "mine"]
    assert rlzoo.evaluate(small_run.dir, "env=brief", config_dirs=["mine"], episodes=2).lengths == [3, 3]
    assert "of mean length 3" in command("evaluate", *words, "episodes=2")[1]
    assert [command(name, *words)[0] for name in ("play", "export")] == [0, 0]


@pytest.mark.slow
def test_a_module_in_the_working_directory_is_found_but_only_for_the_users_own_settings(command, monkeypatch):
    # As under the `rlzoo` script, which unlike `python -m` leaves the working directory off the path.
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry not in ("", ".")])
    Path("nearby.py").write_text("from gymnasium.envs.classic_control import CartPoleEnv as Pole")
    words = ["algo=a2c", "env=gym", "env.id=nearby:Pole", "backend.workers=1", "total_steps=1", "run_dir=run"]
    assert command(*words)[0] == 0
    del sys.modules["nearby"]
    assert "trust=true" in command("evaluate", "run")[2]
    assert command("evaluate", "run", "episodes=1", "trust=true")[0] == 0
    del sys.modules["nearby"]


@pytest.mark.slow
def test_a_list_can_be_piped_to_a_reader_that_stops_early():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "rlzoo", "list"], stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
