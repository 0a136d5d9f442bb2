"""Any mix of spaces, masks and preprocessing is refused clearly, or acts legally and alike wherever the policy runs."""

from tempfile import TemporaryDirectory

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import HealthCheck, event, example, given, settings
from hypothesis import strategies as st

import rlzoo
from rlzoo.spaces import bounds, choice_counts, map_leaves, named_leaves

from helpers import trainer_for

pytestmark = pytest.mark.usefixtures("forked_actors")

SHAPES = st.sampled_from([(), (3,), (2, 2), (6, 7, 3), (1, 9, 6)])
ENTRIES = st.one_of(
    st.builds(spaces.Box, st.just(0), st.just(100), SHAPES, st.sampled_from(["float32", "float64", "uint8", "int64"])),
    st.builds(spaces.Discrete, st.integers(1, 4), start=st.integers(-2, 2)),
    st.builds(spaces.MultiDiscrete, st.lists(st.integers(1, 3), min_size=1, max_size=3)),
    st.builds(spaces.MultiBinary, st.integers(1, 3)),
)
OBSERVATIONS = st.recursive(
    ENTRIES,
    lambda inner: st.one_of(
        st.builds(spaces.Dict, st.dictionaries(st.sampled_from(["a", "b", "a/b"]), inner, min_size=1)),
        st.builds(spaces.Tuple, st.lists(inner, min_size=1, max_size=2)),
    ),
    max_leaves=3,
)
PARTS = st.one_of(
    st.builds(spaces.Discrete, st.integers(2, 5), start=st.integers(0, 1)),
    st.builds(spaces.MultiDiscrete, st.sampled_from([[2, 4], [3, 3], [[2, 3], [4, 2]]])),
    st.builds(spaces.MultiBinary, st.integers(1, 3)),
    st.builds(
        spaces.Box, st.sampled_from([-np.inf, -1, 10]), st.sampled_from([11, np.inf]), st.sampled_from([(), (2,)])
    ),
    st.builds(
        spaces.Box, st.integers(0, 2), st.just(3), st.sampled_from([(), (2,)]), st.sampled_from(["int64", "uint8"])
    ),
)
ACTIONS = st.one_of(
    PARTS,
    st.recursive(
        PARTS,
        lambda inner: st.one_of(
            st.builds(spaces.Dict, st.dictionaries(st.sampled_from(["a", "b"]), inner, min_size=1)),
            st.builds(spaces.Tuple, st.lists(inner, min_size=1, max_size=3)),
        ),
        max_leaves=4,
    ),
)
NESTED = spaces.Dict(
    arm=spaces.Tuple([spaces.Box(10, 11, (2,)), spaces.MultiBinary(2), spaces.Box(-1, 2, (2,), np.int32)]),
    tool=spaces.Discrete(3, start=1),
)
CHAINS = st.lists(
    st.sampled_from(["flatten", "frame_stack", "add_timestep", "transpose_image", "select_actions", "normalize"]),
    max_size=3,
    unique=True,
)


class Strict(gymnasium.Env):
    """Shows random observations and masks, and raises at an action that is outside its space or its mask."""

    def __init__(self, observation_space, action_space, mask_source):
        self.shown, self.action_space, self.counts = observation_space, action_space, choice_counts(action_space)
        self.mask_source = None if self.counts is None else mask_source
        self.observation_space = observation_space
        if self.mask_source == "obs":
            mask = spaces.Box(0, 1, (self.counts.sum(),))
            self.observation_space = spaces.Dict(shown=observation_space, action_mask=mask)
        if self.mask_source == "method":
            self.action_masks = lambda: np.concatenate(self.masks)

    def observe(self):
        self.shown.seed(int(self.np_random.integers(2**31)))
        if not self.mask_source:
            return self.shown.sample(), {}
        self.masks = tuple(self.np_random.permutation(count) < (count + 1) // 2 for count in self.counts)
        if self.mask_source == "obs":
            return {"shown": self.shown.sample(), "action_mask": np.concatenate(self.masks, dtype=np.float32)}, {}
        return self.shown.sample(), {"action_mask": np.concatenate(self.masks)} if self.mask_source == "info" else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observe()

    def step(self, action):
        assert self.action_space.contains(map_leaves(np.asarray, action)), action
        if self.mask_source:
            parts = zip(named_leaves(action), named_leaves(self.action_space), strict=True)
            chosen = [x - bounds(space)[0] for (_, x), (_, space) in parts if choice_counts(space) is not None]
            choices = np.concatenate(chosen, axis=None)
            assert all(mask[choice] for mask, choice in zip(self.masks, choices, strict=True)), action
        obs, info = self.observe()
        return obs, self.np_random.random(), False, self.np_random.random() < 0.3, info


@pytest.mark.slow
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(OBSERVATIONS, ACTIONS, st.sampled_from([None, "obs", "info", "method"]), CHAINS)
@example(spaces.Discrete(2), NESTED, "obs", ["frame_stack"])
def test_actor_learner_loaded_agent_and_export_agree_on_legal_actions(observations, actions, mask_source, chain):
    @rlzoo.register("env", "drawn")
    class Drawn(Strict):
        def __init__(self):
            super().__init__(observations, actions, mask_source)

    overrides = ["algo=ppo", "env=drawn", "backend=inline", "num_envs=3", "unroll_length=4", "warmup_steps=12"]
    overrides += ["network.policy_gain=2", "network.towers=[8]"]
    if not isinstance(actions, spaces.Discrete):
        chain = [entry for entry in chain if entry != "select_actions"]
    overrides += [f"preprocess=[{','.join(chain)}]"] if chain else []
    if "select_actions" in chain:
        first = int(actions.start)
        backwards = range(first + actions.n - 1, first - 1, -1)
        overrides.append(f"preprocess.select_actions.actions={list(backwards)}")
    with TemporaryDirectory() as folder:
        try:
            run = rlzoo.train(*overrides, "total_steps=36", f"run_dir={folder}/run")
        except rlzoo.ConfigError as error:
            event("refused")
            message = str(error)
            assert "\n" not in message
            assert "Two entries" in message or any(f"preprocess.{entry}" in message for entry in chain)
            return
        rlzoo.evaluate(run, episodes=4)
        agent = rlzoo.load(run)
        program = torch.export.load(rlzoo.export(run)).module()

    with trainer_for(*overrides, "warmup_steps=0") as trainer:
        learner = trainer.player.policy
        learner.load_state_dict(agent.policy.state_dict())
        trainer.collector.publish(learner)
        unroll = trainer.collector.collect()
    distribution, value = learner(unroll.acted_obs, unroll.state, unroll.resets)
    torch.testing.assert_close((distribution, value), (unroll.behaviour, unroll.value), rtol=1e-4, atol=1e-4)

    obs = {name: entry.flatten(0, 1) for name, entry in unroll.acted_obs.items()}
    zeros = torch.zeros(12, *learner.actions.noise_shape, dtype=torch.float64)
    likeliest = learner.actions.to_env(learner.actions.sample(unroll.behaviour.flatten(0, 1), zeros.float()))
    loaded = agent.act({name: entry.numpy() for name, entry in obs.items()}, greedy=True)
    exported, _ = program(obs, torch.zeros(12, 0), zeros)
    torch.testing.assert_close(map_leaves(torch.from_numpy, loaded), likeliest, rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(exported, likeliest, rtol=1e-4, atol=1e-4)
