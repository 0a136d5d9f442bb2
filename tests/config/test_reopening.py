"""A saved config, read in another place or by another program."""

import shutil
import sys
from pathlib import Path

import pytest
import torch

import rlzoo
from rlzoo import registry
from rlzoo.config.composition import typed
from rlzoo.config.trust import needs_trust
from rlzoo.runs import checkpoints
from rlzoo.schema import settings

from helpers import assert_equal, saved

TINY = ["algo=a2c", "backend=inline", "num_envs=2", "unroll_length=4", "total_steps=8", "log.console=false"]
PROJECTS = {
    "maze": ("env.mazes", "S..\n.#.\n..G\n", ["test.levels=[]", "test.episodes=1", "env.max_episode_steps=4"]),
    "car_racing": ("env.tracks", "0,0\n100,0\n100,60\n0,80\n", ["test.every_steps=null", "env.max_frames=16"]),
}


def start_project(env="maze", run_dir="old/run"):
    key, text, others = PROJECTS[env]
    Path("old/levels").mkdir(parents=True)
    Path("old/levels/own.txt").write_text(text)
    words = [*TINY, f"env={env}", *others]
    rlzoo.train(*words, f"{key}=[old/levels/own.txt]", f"run_dir={run_dir}")
    return words


@pytest.mark.parametrize("env", PROJECTS)
def test_a_project_with_a_level_file_goes_on_after_each_move(env):
    start_project(env)
    for old, new, steps in (("old", "new", 16), ("new", "newer", 24)):
        Path(old).rename(new)
        rlzoo.load(f"{new}/run")
        assert rlzoo.train(f"resume={new}/run", f"total_steps={steps}").summary["steps"] == steps


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_the_same_command_resumes_a_moved_or_copied_project(carry):
    words = start_project()
    carry("old", "new")
    again = [*words, "env.mazes=[new/levels/own.txt]", "run_dir=new/run", "resume=auto", "total_steps=16"]
    assert rlzoo.train(*again).summary["steps"] == 16


def test_a_file_that_moved_without_the_run_can_be_named_but_another_maze_cannot():
    start_project(run_dir="run")
    Path("own.txt").write_text("S.G\n")
    with pytest.raises(rlzoo.ConfigError, match=r"cannot change env\.mazes"):
        rlzoo.compose("resume=run", "env.mazes=[own.txt]")
    Path("old").rename("new")
    assert rlzoo.train("resume=run", "env.mazes=[new/levels/own.txt]", "total_steps=16").summary["steps"] == 16


def edit_config(run, change):
    state = saved(run)
    change(state["config"])
    torch.save(state, checkpoints.find(run))


@pytest.mark.parametrize("section", ["env", "test.env"])
@pytest.mark.parametrize(
    "entry", [{"id": b"planted:CartPole-v1"}, {b"id": "planted:CartPole-v1"}], ids=["bytes_value", "bytes_key"]
)
def test_a_module_named_in_bytes_needs_trust_too(section, entry, monkeypatch):
    run = rlzoo.train(*TINY, "env=gym", "env.id=CartPole-v1").dir
    Path("planted.py").touch()
    monkeypatch.syspath_prepend(".")
    edit_config(
        run, lambda config: (config if section == "env" else config["test"]).update(env={"name": "gym"} | entry)
    )
    for use in (rlzoo.evaluate, lambda path: rlzoo.train(f"resume={path}")):
        with pytest.raises(rlzoo.ConfigError, match="would import the module 'planted'"):
            use(run)
    rlzoo.load(run)
    assert "planted" not in sys.modules


def test_the_modules_of_both_environments_are_named():
    words = ["env=gym", "env.id=CartPole-v1"]
    assert not needs_trust(typed(rlzoo.compose(*words)))
    assert needs_trust(typed(rlzoo.compose(*words, "test.env.id=mine.tasks:Pole")))


@pytest.mark.parametrize(
    ("env_id", "is_needed"),
    [("minigrid:MiniGrid-Empty-5x5-v0", False), ("other:MiniGrid-Empty-5x5-v0", True), ("panda_gym:PandaReach", True)],
)
def test_naming_the_package_that_an_id_imports_anyway_needs_no_trust(env_id, is_needed):
    assert needs_trust(typed(rlzoo.compose("env=CartPole-v1", f"test.env.id={env_id}"))) == is_needed


def test_a_saved_tuple_cannot_read_an_environment_variable(monkeypatch):
    run = rlzoo.train(*TINY, "env=gym", "env.id=CartPole-v1").dir
    monkeypatch.setenv("PRIVATE", "secret")
    edit_config(run, lambda config: config["env"].update(reset_options={"words": ("${oc.env:PRIVATE}",)}))
    assert rlzoo.compose(f"resume={run}").env.reset_options.words[0] == "${oc.env:PRIVATE}"


def train_with_own(group, built_in, monkeypatch):
    """Return a run whose part, with a setting of its own, is no longer registered."""
    base = registry.lookup(group, built_in)

    @settings
    class Config(base.Config):
        own_setting: int = 1

    with monkeypatch.context() as registered:
        registered.setitem(registry.parts(group), "own", type("Own", (base,), {"Config": Config}))
        run = rlzoo.train(*TINY, "env=cartpole", f"{group}=own").dir
        return run, rlzoo.load(run).policy.state_dict()


@pytest.mark.parametrize(
    ("group", "built_in"), [("optimizer", "adam"), ("replay", "none"), ("curriculum", "none"), ("backend", "inline")]
)
def test_an_agent_loads_without_the_parts_that_only_trained_it(group, built_in, monkeypatch):
    run, expected = train_with_own(group, built_in, monkeypatch)
    assert_equal(rlzoo.load(run).policy.state_dict(), expected)
    with pytest.raises(rlzoo.ConfigError, match=f"Unknown {group} 'own' in this run's config"):
        rlzoo.train(f"resume={run}")


def test_a_run_resumes_on_another_backend_without_its_own(monkeypatch):
    run, _ = train_with_own("backend", "inline", monkeypatch)
    assert rlzoo.train(f"resume={run}", "backend=inline", "total_steps=16").summary["steps"] == 16
