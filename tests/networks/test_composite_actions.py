from functools import partial

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import distributions
from torch.nn.functional import softplus

from rlzoo.envs.gym_batch import action_of_each
from rlzoo.errors import ConfigError
from rlzoo.networks.actions import actions_for
from rlzoo.networks.config import NetworkConfig
from rlzoo.spaces import map_leaves

SPACE = spaces.Dict(
    {
        "arm": spaces.Tuple([spaces.Box(10, 30, (2,)), spaces.MultiBinary(1), spaces.MultiDiscrete([2, 3])]),
        "count": spaces.Box(-1, 1, (1,), np.int16),
        "tool": spaces.Discrete(4, start=2),
    }
)


def oracle(x, continuous):
    """Return a torch distribution for each component of `SPACE`, given a network's outputs."""
    if continuous == "beta":
        real, x = [distributions.Beta(*softplus(shapes) + 1) for shapes in (x[:2], x[2:4])], x[4:]
    else:
        real, x = [distributions.Normal(mean, np.exp(-0.5)) for mean in x[:2]], x[2:]
    choices = [distributions.Categorical(logits=logits) for logits in (x[1:3], x[4:7], x[7:10], x[10:])]
    return [*real, distributions.Bernoulli(logits=x[0]), *choices]


@pytest.mark.parametrize("continuous", ["gaussian", "beta"])
@torch.no_grad()
def test_the_mathematics_and_the_samples_match_torch_distributions(continuous):
    actions = actions_for(SPACE, NetworkConfig(log_std=-0.5, continuous=continuous))
    x, y = torch.randn(2, actions.inputs)
    p, q = actions(x), actions(y)
    samples = actions.sample(p, actions.draw_noise(20_000).float())
    parts = list(zip(oracle(x, continuous), oracle(y, continuous), samples[0], strict=True))

    assert_close = partial(torch.testing.assert_close, atol=1e-4, rtol=0, check_dtype=False)
    assert_close(actions.log_prob(p, samples[0]), sum(a.log_prob(own) for a, _, own in parts))
    assert_close(actions.entropy(p), sum(a.entropy() for a, _, _ in parts))
    assert_close(actions.kl(p, q), sum(distributions.kl_divergence(a, b) for a, b, _ in parts))
    theirs = torch.stack([a.sample([len(samples)]).float() for a, _, _ in parts], 1)
    torch.testing.assert_close(torch.std_mean(samples, 0), torch.std_mean(theirs, 0), atol=0.05, rtol=0)
    torch.testing.assert_close(samples.T.corrcoef(), torch.eye(len(parts)), atol=0.05, rtol=0)


def test_each_part_is_shifted_rescaled_and_clipped_as_it_would_be_alone():
    batch = actions_for(SPACE, rescale=True).to_env(torch.tensor([[0.5, -9, 1, 0, 2, 0, 3]]))
    assert map_leaves(torch.Tensor.tolist, batch) == {
        "arm": ([[25, 10]], [[1]], [[0, 2]]),
        "count": [[-1]],
        "tool": [5],
    }
    (action,) = action_of_each(map_leaves(torch.Tensor.numpy, batch), 1)
    assert SPACE.contains(action)


@torch.no_grad()
def test_a_mask_leaves_the_continuous_parts_alone_and_holds_in_a_warm_up():
    actions = actions_for(SPACE)
    mask = torch.tensor([0, 1, 1, 0, 0, 1, 0, 1, 0, 1, 0, 0, 0, 1]).expand(500, -1)
    x = torch.randn(actions.inputs).expand(500, -1)
    noise = actions.draw_noise(500).float()
    masked = actions.sample(actions.masked(x, mask), noise)
    torch.testing.assert_close(masked[:, :2], actions.sample(actions(x), noise)[:, :2])
    for drawn in (masked, actions.sample_uniformly(noise, mask)):
        assert [column.unique().tolist() for column in drawn.T[2:]] == [[1], [0], [1], [0, 2], [3]]


def test_an_integer_box_is_a_choice_among_each_elements_own_range():
    space = spaces.Box(np.array([[-2, 250]]), np.array([[0, 251]]), dtype=np.int32)
    actions = actions_for(space)
    drawn = actions.to_env(actions.sample_uniformly(actions.draw_noise(200)))
    assert (drawn.dtype, drawn.shape) == (torch.int32, (200, 1, 2))
    assert [column.unique().tolist() for column in drawn[:, 0].T] == [[-2, -1, 0], [250, 251]]
    assert actions_for(spaces.Box(0, 255, (1,), np.uint8)).inputs == 256


@pytest.mark.parametrize(
    ("space", "reason"),
    [
        (spaces.Box(0, 1024, (1,), np.int64), "at most 1024 values"),
        (spaces.Tuple([spaces.Box(-np.inf, np.inf, (1,), np.int64)]), "at most 1024 values"),
        (spaces.Dict(say=spaces.Text(3), go=spaces.Discrete(2)), "Unsupported action space Text"),
        (spaces.Dict(), "not empty"),
        (spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 3, (1,), np.int64)]), "needs continuous actions"),
    ],
)
def test_what_has_no_distribution_is_refused(space, reason):
    with pytest.raises(ConfigError, match=reason):
        actions_for(space, rescale=True)
