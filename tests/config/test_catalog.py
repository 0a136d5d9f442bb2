"""Compositions are remembered, and must still follow the files and the registries."""

import os
from pathlib import Path

import pytest

import rlzoo
from rlzoo import registry
from rlzoo.algos.ppo import PPO
from rlzoo.config import hydra_adapter


def compose(*overrides):
    return rlzoo.compose("env=cartpole", *overrides, config_dirs=["mine"])


@pytest.fixture
def algos():
    folder = Path("mine/algo")
    folder.mkdir(parents=True)
    return folder


def test_the_same_choices_are_composed_once_and_give_separate_configs(algos, monkeypatch):
    first = compose("algo=ppo", "network.towers=[3]")
    expected = compose("algo=ppo", "seed=1")
    first.network.towers.append(4)
    monkeypatch.delattr(hydra_adapter, "compose")
    assert compose("algo=ppo", "seed=1") == expected
    assert compose("algo=ppo", "network.towers=[3]").network.towers == [3]


def test_an_edit_is_noticed_even_in_an_included_file_of_the_same_size_and_time(algos):
    (algos / "mine.yaml").write_text("defaults: [base]")
    for epochs in (7, 8):
        (algos / "base.yaml").write_text(f"name: ppo\nepochs: {epochs}")
        os.utime(algos / "base.yaml", (0, 0))
        assert compose("algo=mine").algo.epochs == epochs


def test_a_file_that_comes_and_goes_is_noticed(algos):
    (algos / "mine.yaml").write_text("defaults: [ppo, {optional more: epochs}]")
    usual = compose("algo=mine").algo.epochs
    (algos / "more").mkdir()
    for name, text in {"ppo.yaml": "name: ppo\nepochs: 77", "more/epochs.yaml": "# @package algo\nepochs: 77"}.items():
        (algos / name).write_text(text)
        assert compose("algo=mine").algo.epochs == 77
        (algos / name).unlink()
        assert compose("algo=mine").algo.epochs == usual


def test_a_part_that_comes_and_goes_is_noticed(algos, monkeypatch):
    Path("mine/experiment").mkdir()
    Path("mine/experiment/mine.yaml").write_text("defaults: [{override /algo: late}]")
    with pytest.raises(rlzoo.ConfigError, match="algo/late"):
        compose("experiment=mine")
    with monkeypatch.context() as registered:
        registered.setitem(registry.parts("algo"), "late", type("Late", (PPO,), {}))
        assert compose("experiment=mine").algo.name == "late"
    with pytest.raises(rlzoo.ConfigError, match="algo/late"):
        compose("experiment=mine")
