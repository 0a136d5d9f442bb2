import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

import rlzoo
from rlzoo.inference.exporting import export
from rlzoo.networks.patches import MIN_BATCH
from rlzoo.runtime import machine
from rlzoo.runtime.seeds import open_uniforms
from rlzoo.spaces import map_leaves, named_leaves

from helpers import python, toy

# A large, random last layer makes actions depend on the observation, and takes continuous ones past their bounds.
UNTRAINED = ["network.policy_gain=3", "optimizer.lr=1e-9"]
BRIEF = ["algo=ppo", "total_steps=32", "num_envs=4", "unroll_length=4", "warmup_steps=0", *UNTRAINED]
CASES = {
    "normalised_shifted": [*toy("Cue"), "preprocess=normalize_obs"],
    "dictionary_lstm_rescaled": [*toy("Cue", obs="dict", action="continuous"), "network.core=lstm"],
    "clipped_predicted_spread": ["env=pendulum", "preprocess=none", "network.predict_std=true", "precision=fp64"],
    "separate_gru_padded": [*toy("Cue", action="multi_discrete"), "network.core=gru", "network.separate=true"],
    "critic_only_entry": [*toy("Cue", obs="dict", action="binary"), "network.critic_keys=[camera]"],
    "normalised_image": [*toy("Cue", obs="image", action="continuous"), "preprocess=[normalize_obs,rescale_action]"],
    "acer_padded_trunk": [*toy("Cue", obs="image"), "algo=acer", "network.padded_trunk=plain"],
    "beta": [*toy("Cue", action="continuous"), "network.continuous=beta"],
    "nested_masked": toy("Workshop", mask="obs"),
    "atari": ["env=pong", "precision=fp32", "network.image_layers=[32]", "network.activation=tanh"],
}
WITHOUT_RLZOO = """
import json, sys
sys.modules.update(dict.fromkeys(["rlzoo", "gymnasium", "numba"]))  # importing them now fails
import torch

for name in sys.argv[1:]:
    files = {"rlzoo.json": ""}
    program = torch.export.load(f"{name}.pt2", extra_files=files).module()
    state_shape, actions = json.loads(files["rlzoo.json"])["state"], []
    for episode in torch.load(f"{name}.inputs"):
        state = torch.zeros(len(episode[0][1]), *state_shape["shape"], dtype=getattr(torch, state_shape["dtype"]))
        for obs, uniform in episode:
            action, state = program(obs, state, uniform)
            actions.append(action)
    torch.save(actions, f"{name}.actions")
"""


def play(agent, rows):
    """Return a program's inputs for some steps on random observations, and what the agent did with them."""
    agent.reset()
    inputs, actions, shape = [], [], (rows, *agent.policy.actions.noise_shape)
    for step, greedy in enumerate([True, False, False, True]):
        obs = {
            name: np.stack([space.sample() for _ in range(rows)]) for name, space in agent.policy.acting_spaces.items()
        }
        agent.rng = np.random.default_rng(step)
        uniform = np.zeros(shape) if greedy else open_uniforms(np.random.default_rng(step), *shape)
        inputs.append(({name: torch.from_numpy(entry) for name, entry in obs.items()}, torch.from_numpy(uniform)))
        actions.append(map_leaves(torch.from_numpy, agent.act(obs, greedy=greedy)))
    return inputs, actions


@pytest.mark.slow
def test_programs_act_as_their_agents_do_where_rlzoo_cannot_be_imported():
    expected = {}
    for name, overrides in CASES.items():
        run = rlzoo.train(*BRIEF, "backend=inline", *overrides)
        export(run.dir, output=f"{name}.pt2")
        agent = rlzoo.load(run.dir)
        for space in agent.policy.acting_spaces.values():
            space.seed(0)
        inputs, actions = zip(*(play(agent, rows) for rows in (1, 3, MIN_BATCH + 1)), strict=True)
        torch.save(inputs, f"{name}.inputs")
        expected[name] = [action for episode in actions for action in episode]
        assert all(len(part.unique(dim=0)) > 1 for _, part in named_leaves(expected[name][-1])), name
    assert {-2.0, 2.0} & set(torch.cat(expected["clipped_predicted_spread"]).flatten().tolist())
    python("-c", WITHOUT_RLZOO, *CASES, fresh=True)
    torch.testing.assert_close({name: torch.load(f"{name}.actions") for name in CASES}, expected)
    files = {"rlzoo.json": ""}
    torch.export.load("nested_masked.pt2", extra_files=files)
    described = json.loads(files["rlzoo.json"])
    assert (described["action/tool"]["dtype"], described["action/force"]["shape"]) == ("int64", [1])


@pytest.mark.slow
def test_a_program_describes_its_inputs_and_the_wrappers_left_outside_and_refuses_other_types():
    entries = ["preprocess=[frame_stack,normalize_obs,clip_reward]", "network.core=gru", "network.core_size=5"]
    path = export(rlzoo.train(*BRIEF, *toy("Cue", obs="image"), *entries).dir)
    files = {"rlzoo.json": ""}
    program = torch.export.load(path, extra_files=files).module()
    described = json.loads(files["rlzoo.json"])
    assert list(described["wrappers"]) == ["frame_stack"]
    assert described["action"] == {"shape": [], "dtype": "int64", "space": "Discrete(3, start=-1)"}
    obs, state, uniform = (
        torch.zeros(1, *entry["shape"], dtype=getattr(torch, entry["dtype"]))
        for entry in (described["obs"]["obs"], described["state"], described["uniform"])
    )
    assert program({"obs": obs}, state, uniform)[1].shape == (1, 5)
    with pytest.raises(RuntimeError, match="dtype"):
        program({"obs": obs.float()}, state, uniform)


@pytest.mark.slow
def test_a_program_is_in_fp32_unless_another_precision_was_asked_for(monkeypatch):
    def dtypes(*overrides):
        return {x.dtype for x in torch.export.load(export(run, *overrides)).parameters()}

    monkeypatch.setattr(machine, "has_fast_bf16", lambda _: True)  # whatever machine this is
    run = rlzoo.train(*BRIEF, "env=cartpole", "network.core=lstm")
    assert rlzoo.load(run).policy.trunk_dtype == torch.bfloat16
    assert dtypes() == {torch.float32}
    assert torch.bfloat16 in dtypes("precision=bf16")


def test_export_never_overwrites(small_run):
    Path("small/policy_1.pt2").write_text("mine")
    assert zipfile.is_zipfile(path := export("small"))
    assert path == Path("small/policy_2.pt2")
    refused = {
        "small/policy_1.pt2": "already exists",
        "policy.h5": r"end in \.pt2 or \.onnx",
        "no/p.pt2": "folder does not exist",
    }
    for output, cause in refused.items():
        with pytest.raises(rlzoo.ConfigError, match=cause):
            export("small", output=output)
    assert Path("small/policy_1.pt2").read_text() == "mine"
