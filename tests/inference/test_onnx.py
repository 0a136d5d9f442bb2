import json
import logging
import sys
from importlib import import_module
from pathlib import Path

import gymnasium
import numpy as np
import onnx
import onnxruntime
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, Tuple
from torch import nn

import rlzoo
from rlzoo.networks.policy import Policy

from helpers import ROOT, toy

READINGS = Box(20, 90, (3, 4))  # far from 0, so that actions would change without the normaliser
SPACES = {
    "masked": (
        # The model has inner values called `view`, and an input called `state`.
        Dict(state=READINGS, view=Box(0, 255, (6, 6, 3), np.uint8), t=Tuple([Discrete(3)]), action_mask=MultiBinary(5)),
        Discrete(5, start=-1),
    ),
    "continuous": (Box(20, 90, (3, 4), np.float64), Box(-1, 3, (2,))),
    "nested": (READINGS, Dict(move=Tuple([Box(-1, 3, (2,)), MultiBinary(3)]), gear=Box(-2, 4, (2,), np.int32))),
    "discrete": (READINGS, Discrete(5)),
}
BRIEF = ["backend=inline", "total_steps=32", "num_envs=4", "unroll_length=4", "warmup_steps=0", "optimizer.lr=1e-9"]
VARIED = ["algo=ppo", "network.policy_gain=3"]  # a large, random last layer makes actions depend on the observation


class Static(gymnasium.Env):
    """Shows noise."""

    def __init__(self, spaces):
        self.observation_space, self.action_space = SPACES[spaces]

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 1.0, False, False, {}


gymnasium.register("OnnxStatic-v0", Static)


@rlzoo.register("network", "onnx_attention")
class Attending(Policy):
    def make_encoder(self, config, normalize):
        attention = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
        return nn.Sequential(attention, nn.Flatten(), nn.Linear(12, 8), nn.BatchNorm1d(8), nn.Dropout(0.5))


class Branch(nn.Module):
    def forward(self, x):
        return x.flatten(1) if x.sum() > 0 else -x.flatten(1)


@rlzoo.register("network", "onnx_branching")
class Branching(Policy):
    def make_encoder(self, config, normalize):
        return Branch()


def static(spaces, preprocess="normalize_obs"):
    return [*toy("OnnxStatic", spaces=spaces), f"preprocess={preprocess}"]


def exported(*overrides):
    run = rlzoo.train(*BRIEF, *VARIED, *overrides)
    rlzoo.export(run.dir, output="policy.onnx")
    return run


def assert_acts_as_its_agent(run, inputs, outputs):
    """Play some steps of random observations. `inputs` maps the model's names to entries' paths."""
    path = Path("policy.onnx")
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path.read_bytes())  # so no other file can hold its weights
    agent = rlzoo.load(run.dir, "precision=fp32")
    spaces = agent.policy.acting_spaces
    state_size = agent.policy.state_size
    assert [x.name for x in session.get_inputs()] == [*inputs, *["state"] * bool(state_size)]
    assert [x.name for x in session.get_outputs()] == [*outputs, *["next_state"] * bool(state_size)]
    for seed, space in enumerate(spaces.values()):
        space.seed(seed)
    for rows in (1, 33):
        agent.reset()
        memory = {"state": np.zeros((rows, state_size), np.float32)} if state_size else {}
        for _ in range(4):
            obs = {name: np.stack([space.sample() for _ in range(rows)]) for name, space in spaces.items()}
            results = session.run(None, {name: obs[entry] for name, entry in inputs.items()} | memory)
            if state_size:
                memory["state"] = results.pop()
            action = agent.act(obs, greedy=True)
            for result, part_of in zip(results, outputs.values(), strict=True):
                np.testing.assert_allclose(result, part_of(action), atol=1e-5, rtol=0, strict=True)
    assert all(len(np.unique(result, axis=0)) > 1 for result in results)
    return json.loads(session.get_modelmeta().custom_metadata_map["rlzoo.json"])


BARE = {"obs": "obs"}
WHOLE = {"action": lambda action: action}


@pytest.mark.slow
def test_an_lstm_with_a_dictionary_and_a_mask():
    run = exported(*static("masked"), "network.core=lstm", "network.core_size=8")
    inputs = {"obs/state": "state", "view": "view", "t/0": "t/0", "action_mask": "action_mask"}
    described = assert_acts_as_its_agent(run, inputs, WHOLE)
    assert described["inputs"]["obs/state"]["entry"] == "state"
    assert described["inputs"]["state"] == described["outputs"]["next_state"] == {"shape": [16], "dtype": "float32"}


@pytest.mark.slow
def test_a_gaussian_on_an_own_encoder_with_attention_batch_norm_and_dropout():
    task = static("continuous", "[normalize_obs,rescale_action]")
    assert_acts_as_its_agent(exported(*task, "network=onnx_attention"), BARE, WHOLE)


@pytest.mark.slow
def test_a_beta_on_a_gru():
    network = ["network.continuous=beta", "network.core=gru", "network.core_size=8"]
    assert_acts_as_its_agent(exported(*static("continuous"), *network), BARE, WHOLE)


@pytest.mark.slow
def test_each_part_of_a_nested_action_is_an_output():
    outputs = {
        "action/move/0": lambda action: action["move"][0],
        "action/move/1": lambda action: action["move"][1],
        "action/gear": lambda action: action["gear"],
    }
    assert_acts_as_its_agent(exported(*static("nested")), BARE, outputs)


@pytest.mark.slow
def test_atari_that_was_trained_in_bf16():
    run = exported("env=pong", "precision=bf16", "network.image_layers=[32]")
    described = assert_acts_as_its_agent(run, BARE, WHOLE)
    assert described["inputs"]["obs"]["dtype"] == "uint8"
    assert list(described["wrappers"]) == ["atari"]


@pytest.mark.slow
def test_a_q_network_that_was_still_exploring_is_exported_quietly_and_with_no_path(
    monkeypatch, command, recwarn, caplog
):
    monkeypatch.syspath_prepend(ROOT / "examples/plugin/src/rlzoo_example")
    import_module("q_learning")
    run = rlzoo.train(*BRIEF, *static("discrete"), "algo=q_learning")
    recwarn.clear()
    caplog.clear()
    assert command("export", run.dir, "output=policy.onnx") == (0, "Wrote policy.onnx\n", "")
    assert not recwarn.list
    assert all(record.levelno < logging.WARNING for record in caplog.records)
    assert str(ROOT).encode() not in Path("policy.onnx").read_bytes()
    assert_acts_as_its_agent(run, BARE, WHOLE)


@pytest.mark.slow
def test_a_network_that_cannot_be_traced_gets_one_line_and_leaves_no_file(command):
    rlzoo.train(*BRIEF, *VARIED, *static("discrete"), "network=onnx_branching", "run_dir=run")
    code, _, errors = command("export", "run", "output=p.onnx")
    assert (code, errors.count("\n")) == (2, 1)
    assert "Data-dependent branching" in errors
    assert not list(Path().glob("*onnx*"))


def test_another_precision_and_a_missing_extra_are_refused(small_run, monkeypatch):
    with pytest.raises(rlzoo.ConfigError, match="is in fp32"):
        rlzoo.export("small", "precision=bf16", output="p.onnx")
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(rlzoo.ConfigError, match="needs the onnx extra"):
        rlzoo.export("small", output="p.onnx")
