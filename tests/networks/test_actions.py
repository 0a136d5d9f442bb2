import numpy as np
import pytest
import torch
from gymnasium import spaces
from scipy import stats
from torch import distributions

from rlzoo.errors import ConfigError
from rlzoo.networks.actions import actions_for
from rlzoo.networks.config import NetworkConfig
from rlzoo.networks.policy import Policy

# A space, and its components as torch distributions, given a network's outputs.
CASES = {
    "discrete": (spaces.Discrete(4, start=2), lambda x: [distributions.Categorical(logits=x)]),
    "multi_discrete": (
        spaces.MultiDiscrete([2, 3], start=[5, -1]),
        lambda x: [distributions.Categorical(logits=x[:2]), distributions.Categorical(logits=x[3:])],
    ),
    "binary": (spaces.MultiBinary([1, 2]), lambda x: [distributions.Bernoulli(logits=logit) for logit in x]),
    "continuous": (spaces.Box(-1, 1, (2, 1)), lambda x: [distributions.Normal(mean, np.exp(-0.5)) for mean in x]),
}
each_case = pytest.mark.parametrize(("space", "oracle"), CASES.values(), ids=CASES)


def draw(actions, sample, distribution, count=20_000):
    uniform = torch.rand(count, *actions.noise_shape, dtype=torch.float64)
    return sample(distribution, actions.noise(uniform).float())


@each_case
@torch.no_grad()
def test_the_mathematics_matches_torch_distributions(space, oracle):
    actions = actions_for(space, NetworkConfig(log_std=-0.5))
    x, y = torch.randn(2, actions.inputs)
    p, q = actions(x), actions(y)
    action = draw(actions, actions.sample, p, 1)[0]
    parts = list(zip(oracle(x), oracle(y), action.float(), strict=True))
    torch.testing.assert_close(
        actions.log_prob(p, action), sum(a.log_prob(own) for a, _, own in parts), check_dtype=False, atol=1e-5, rtol=0
    )
    torch.testing.assert_close(
        actions.entropy(p), sum(a.entropy() for a, _, _ in parts), check_dtype=False, atol=1e-5, rtol=0
    )
    torch.testing.assert_close(
        actions.kl(p, q),
        sum(distributions.kl_divergence(a, b) for a, b, _ in parts),
        check_dtype=False,
        atol=1e-5,
        rtol=0,
    )
    likeliest = actions.sample(p, torch.zeros(actions.noise_shape))
    assert likeliest.tolist() == pytest.approx([float(a.mode) for a, _, _ in parts])


@each_case
@torch.no_grad()
def test_samples_follow_the_distribution_and_lie_in_the_space(space, oracle):
    actions = actions_for(space, NetworkConfig(log_std=-0.5))
    x = torch.randn(actions.inputs)
    ours = draw(actions, actions.sample, actions(x))
    theirs = torch.stack([part.sample([len(ours)]) for part in oracle(x)], 1)
    torch.testing.assert_close(torch.std_mean(ours.float(), 0), torch.std_mean(theirs.float(), 0), atol=0.03, rtol=0)
    assert all(space.contains(action) for action in actions.to_env(ours[:200]).numpy())


def test_the_gaussian_divergence_counts_a_change_of_spread():
    p, q = torch.randn(2, 3, 2)
    expected = distributions.kl_divergence(*(distributions.Normal(x[:, 0], x[:, 1].exp()) for x in (p, q))).sum()
    torch.testing.assert_close(actions_for(spaces.Box(-1, 1, (3,))).kl(p, q), expected)


@pytest.mark.parametrize("space", [spaces.MultiDiscrete([2, 5]), spaces.Box(np.float32([0, 10]), np.float32([1, 14]))])
@torch.no_grad()
def test_warm_up_actions_cover_the_space_evenly(space):
    actions = actions_for(space)
    drawn = actions.to_env(actions.sample_uniformly(actions.draw_noise(20_000).float())).numpy()
    space.seed(0)
    expected = np.array([space.sample() for _ in range(5000)])
    np.testing.assert_allclose([drawn.mean(0), drawn.std(0)], [expected.mean(0), expected.std(0)], atol=0.06)


def test_rescaling_maps_minus_one_and_one_to_the_bounds():
    space = spaces.Box(np.float32([0, 10, -np.inf]), np.float32([1, 30, np.inf]))
    mapped = actions_for(space, rescale=True).to_env(torch.tensor([[-1, -1, -1], [0, 0, 0], [1, 1, 1], [5, -5, 5.0]]))
    assert mapped.tolist() == [[0, 10, -1], [0.5, 20, 0], [1, 30, 1], [1, 10, 5]]


BOUNDED = spaces.Box(np.float32([-1, 0]), np.float32([1, 10]))


def test_beta_actions_match_scipy():
    actions = actions_for(BOUNDED, NetworkConfig(continuous="beta"))
    p, q = actions(torch.tensor([[-9.0, -9.0, 0.5, 30.0], [1.0, 2.0, 3.0, 4.0]]))
    samples, exact, other = draw(actions, actions.sample, p), stats.beta(*p.T), stats.beta(*q.T)
    for component, shapes in enumerate(p.tolist()):
        assert stats.kstest(samples[:, component], stats.beta(*shapes).cdf).pvalue > 0.01
    assert actions.log_prob(p, samples[0]) == pytest.approx(exact.logpdf(samples[0]).sum(), abs=1e-4)
    assert actions.entropy(p) == pytest.approx(exact.entropy().sum(), abs=1e-4)
    assert actions.kl(p, q) == pytest.approx((exact.logpdf(samples) - other.logpdf(samples)).sum(1).mean(), rel=0.02)
    np.testing.assert_allclose(actions.sample(p, torch.zeros(actions.noise_shape)), exact.median(), atol=0.01)
    assert actions.to_env(torch.tensor([[0, 0.25]])).tolist() == [[-1, 2.5]]
    assert stats.kstest(actions.sample_uniformly(actions.draw_noise(20_000)).flatten(), "uniform").pvalue > 0.01


def test_beta_actions_need_bounds():
    with pytest.raises(ConfigError, match="needs actions with bounds"):
        actions_for(spaces.Box(-np.inf, 1, (1,)), NetworkConfig(continuous="beta"))


@pytest.mark.parametrize("more", [{}, {"separate": True, "core": "gru"}, {"critic_keys": ["secret"]}], ids=str)
def test_masked_actions_are_never_taken_by_actor_or_learner(more):
    entries = {"allowed": spaces.MultiBinary(4), "secret": spaces.Box(0, 1, (2,))}
    policy = Policy(NetworkConfig(action_mask="allowed", towers=[8], **more), entries, spaces.Discrete(4))
    obs = {"allowed": torch.tensor([[0, 1, 0, 1]], dtype=torch.int8), "secret": torch.zeros(1, 2)}
    state, actions = policy.initial_state(1), policy.actions
    acting = policy.distribution(policy.step({name: obs[name] for name in policy.acting_spaces}, state)[0])
    learning, _ = policy({name: x[None] for name, x in obs.items()}, state, torch.zeros(1, 1, dtype=torch.bool))
    torch.testing.assert_close(acting, learning[0])
    assert actions.entropy(acting).item() == pytest.approx(np.log(2), abs=0.01)
    many = {name: x.expand(1000, -1) for name, x in obs.items()}
    for decide in (policy.act, policy.act_randomly):
        assert decide(many, policy.initial_state(1000), actions.draw_noise(1000).float()).action.unique().tolist() == [
            1,
            3,
        ]
