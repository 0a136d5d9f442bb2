"""Options in the user's own files."""

from pathlib import Path

import pytest
import yaml

import rlzoo
from rlzoo.config.catalog import Catalog

EXPERIMENT = "# @package _global_\n# Mine.\ndefaults:\n  - override /algo: ppo\n  - override /env: cartpole\nseed: 7\n"


def write(name, content):
    path = Path("mine", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def compose(*overrides):
    return rlzoo.compose(*overrides, config_dirs=["mine"])


@pytest.mark.parametrize(
    ("choices", "values", "overrides"),
    [
        ({"algo": "ppo", "env": "cartpole"}, {}, []),
        ({"algo": "acktr", "env": "pendulum"}, {"num_envs": 3}, ["num_envs=3"]),
        ({"algo": "rnd", "env": "cartpole", "preprocess": "none"}, {}, []),
        ({"algo": "vtrace", "env": "cartpole", "replay": "none"}, {}, []),
        ({"algo": "vtrace", "env": "cartpole", "replay": "poer"}, {}, []),
        ({"algo": "acer", "env": "cartpole", "replay": "uniform"}, {"replay": {"share": 0.2}}, ["replay.share=0.2"]),
        ({"algo": "acktr", "env": "cartpole", "optimizer": "sgd"}, {}, []),
        ({"algo": "ppo", "env": "maze", "network": "maze_global_critic"}, {}, []),
        (
            {"algo": "accel", "env": "walker"},
            {"curriculum": {"editor": {"edits": 7}}, "unroll_length": 9},
            ["curriculum.editor.edits=7", "unroll_length=9"],
        ),
    ],
    ids=lambda value: "-".join(value.values()) if "env" in value else "",
)
def test_an_experiment_gives_what_its_words_give_on_the_command_line(choices, values, overrides):
    defaults = [{f"override /{group}": option} for group, option in choices.items()]
    write("experiment/mine.yaml", "# @package _global_\n" + yaml.safe_dump({"defaults": defaults} | values))
    words = [f"{group}={option}" for group, option in choices.items()]
    assert compose("experiment=mine") == compose(*words, *overrides)


def test_the_command_line_beats_an_experiment_and_brings_its_own_tuning():
    write("experiment/mine.yaml", EXPERIMENT)
    assert compose("experiment=mine", "algo=a2c", "seed=1") == compose("algo=a2c", "env=cartpole", "seed=1")


def test_an_experiment_that_builds_on_a_published_recipe_stays_untuned():
    write("experiment/mine.yaml", "# @package _global_\ndefaults: [digideep_control]\nseed: 7")
    assert compose("experiment=mine") == compose("experiment=digideep_control", "seed=7")


def test_a_file_replaces_the_built_in_option_of_its_name():
    write("algo/ppo.yaml", "# My PPO.\nname: ppo\nepochs: 7")
    write("tuned/ppo/vectors.yaml", "# @package _global_\nnum_envs: 3")
    write("config.yaml", "of_another_application: true")
    config = compose("algo=ppo", "env=cartpole")
    assert (config.algo.epochs, config.num_envs) == (7, 3)
    assert Catalog(["mine"]).describe("algo")["ppo"] == "My PPO."


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("mine.yaml", "\N{BYTE ORDER MARK}" + EXPERIMENT),
        ("mine.yaml", "---\n" + EXPERIMENT),
        ("mine.yaml", "# yaml-language-server: $schema=none\n" + EXPERIMENT),
        ("mine.yaml", EXPERIMENT.replace("\n", "\r\n")),
        ("mine.yml", EXPERIMENT),
    ],
    ids=["bom", "document_marker", "comment_first", "crlf", "yml"],
)
@pytest.mark.parametrize("group", ["experiment", "backend"])
def test_files_are_read_as_editors_save_them(group, name, text):
    if group == "backend":  # whose header matters, as its values would otherwise go in its own section
        text = text.replace("  - override /algo: ppo\n", "").replace("seed: 7", "seed: 7\nbackend: {name: inline}")
        text = text.replace("defaults:", "#").replace("  - override", "#")
    write(f"{group}/{name}", text)
    write(f"{group}/._{name}", b"\x00\x05\x16\x07\xff\xfe")
    assert compose(f"{group}=mine", "env=cartpole").seed == 7
    assert [option for option in Catalog(["mine"]).describe(group) if "mine" in option] == ["mine"]


def test_an_experiment_needs_no_header():
    write("experiment/mine.yaml", EXPERIMENT.removeprefix("# @package _global_\n"))
    assert compose("experiment=mine") == compose("algo=ppo", "env=cartpole", "seed=7")


@pytest.mark.parametrize(
    ("option", "content", "message"),
    [
        ("experiment/mine", "seed: [1", "mine.yaml is malformed"),
        ("experiment/mine", "seed: 1\nseed: 2", "duplicate key seed"),
        ("experiment/mine", "5", "mine.yaml is malformed"),
        ("experiment/mine", "- algo=ppo", "holds a list"),
        ("experiment/mine", "algo: ppo", "override /algo: OPTION"),
        ("experiment/mine", "defaults: ppo", "defaults must be a list"),
        ("experiment/mine", "defaults: [{override /algo: pop}]", "algo/pop"),
        ("experiment/mine", "use_tuned: maybe", "true or false"),
        ("experiment/mine", "seed: 1".encode("utf-16"), "not UTF-8"),
        ("algo/ppo", "clip: 0.3", "under `name`"),
    ],
)
def test_a_bad_file_gets_one_line_and_harms_no_other_option(option, content, message):
    write(f"{option}.yaml", content)
    with pytest.raises(rlzoo.ConfigError, match=message) as refusal:
        compose(option.replace("/", "="), "env=cartpole")
    assert "\n" not in str(refusal.value)
    assert "impala" in Catalog(["mine"]).describe("experiment")


def test_two_files_for_one_option_are_refused():
    write("algo/mine.yaml", "name: ppo")
    write("algo/mine.yml", "name: a2c")
    with pytest.raises(rlzoo.ConfigError, match="define the same option"):
        compose("algo=mine")
