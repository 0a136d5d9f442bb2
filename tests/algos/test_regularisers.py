import numpy as np
import pytest
import torch
from scipy import ndimage, stats

import rlzoo
from rlzoo.algos import augmentations
from rlzoo.algos.algorithm import Prediction
from rlzoo.algos.augmentations import AUGMENTATIONS, augment
from rlzoo.algos.drac import AUGMENTED, Bandit

from helpers import assert_equal, learn, metrics, saved, toy, trainer_for, weights

BEACON = [
    *toy("Beacon"),
    *("num_envs=32", "unroll_length=8", "warmup_steps=0", "optimizer.lr=3e-3", "algo.epochs=2", "algo.minibatches=2"),
    *("network.image_layers=[16]", "network.small_convs=[[8,4,4]]", "total_steps=15360"),
]


def images(*shape):
    return torch.randint(1, 256, shape, dtype=torch.uint8)


@pytest.mark.parametrize("name", AUGMENTATIONS)
def test_an_augmentation_is_the_same_in_every_layout_and_for_every_frame(name):
    x = images(6, 1, 3, 16, 20).repeat(1, 2, 1, 1, 1)
    original, results = x.clone(), []
    for layout, arrange in {
        "SCHW": lambda x: x,
        "SHWC": lambda x: x.movedim(2, -1),
        "CHW": lambda x: x.flatten(1, 2),
        "HWC": lambda x: x.flatten(1, 2).movedim(1, -1),
    }.items():
        torch.manual_seed(0)
        results.append(augment(name, arrange(x), layout))
        assert (results[-1].int() - arrange(results[0])).abs().max() <= 1
    assert_equal(x, original)
    assert_equal(results[0][:, 0], results[0][:, 1])
    assert not torch.equal(results[0], x)
    assert augment(name, x[:, 0, 0], "HW").shape == (6, 16, 20)


def test_geometric_augmentations_give_each_of_their_variants_and_nothing_else():
    one = images(1, 1, 1, 16, 16)
    plane, x = one[0, 0, 0].numpy(), one.repeat(1000, 1, 1, 1, 1)
    shifts = [ndimage.shift(plane, (a, b), order=0, mode="nearest") for a in range(-3, 4) for b in range(-3, 4)]
    variants = {"crop": shifts, "flip": [plane, plane[::-1]], "rotate": [np.rot90(plane, k) for k in range(4)]}
    for name, expected in variants.items():
        assert {y.numpy().tobytes() for y in AUGMENTATIONS[name](x)} == {y.tobytes() for y in expected}


def test_cutouts_fill_one_box():
    x = images(50, 1, 3, 64, 64)
    for y in augmentations.cutout(x)[:, 0, 0].numpy():
        rows, columns = ndimage.find_objects((y == 0).astype(int))[0]
        height, width = rows.start - 12, columns.start - 24
        assert (rows.stop, columns.stop) == (12 + 2 * height, min(64, 24 + 2 * width))
        assert (y == 0).sum() == y[rows, columns].size
        assert {height, width} <= set(range(7, 22))
    filled = augmentations.cutout_color(torch.full_like(x, 255))
    assert all(len(y.flatten(1).unique(dim=1).T) == 2 for y in filled[:, 0])


def test_colour_augmentations():
    x = images(200, 1, 3, 8, 8)
    luma = (x.double() * torch.tensor([0.299, 0.587, 0.114])[:, None, None]).sum(2, keepdim=True)
    assert (augmentations.grayscale(x) - luma).abs().max() < 0.51
    grey = augmentations.color_jitter(torch.full_like(x, 100)).int()
    assert (grey - grey[:, :, :1, :1, :1]).abs().max() <= 1
    assert stats.kstest(grey[:, 0, 0, 0, 0], stats.uniform(60, 80).cdf).pvalue > 0.01


def test_the_bandit_follows_the_published_rule():
    bandit = Bandit(3, exploration=0.5, window=2)
    for arm, amount in [(0, 9.0), (0, 0.2), (0, 0.4), (1, 0.1)]:
        bandit.credit(arm, amount)
    # 0.3 + 0.5 sqrt(ln 5 / 4) = 0.617; 0.1 + 0.5 sqrt(ln 5 / 2) = 0.549; 0.5 sqrt(ln 5) = 0.634
    assert bandit.choose() == 2
    bandit.exploration = 0.45
    assert bandit.choose() == 0


def test_dracs_loss_has_the_gradient_of_the_papers_sampled_one():
    with trainer_for("algo=ucb_drac", *BEACON, "algo.augmentations=[flip]", "network.policy_gain=3") as trainer:
        algorithm, batch = trainer.player.algorithm, trainer.collector.collect()
    policy, part = algorithm.policy, algorithm.minibatch(*algorithm._samples(batch))[0]
    plain, value = policy(part.obs, part.state, part.resets)
    changed, changed_value = policy({"obs": part.obs[AUGMENTED + "obs"]}, part.state, part.resets)
    by_action = [plain[..., 0, a].exp().detach() * -changed[..., 0, a] for a in range(2)]
    expected = 0.1 * (sum(by_action).mean() + 0.5 * (changed_value - value.detach()).square().mean())
    actual = algorithm.extra_losses["drac"](Prediction(part.obs, part.state, part.resets, part.action, plain, value))
    assert_equal(part.obs["obs"], batch.acted_obs["obs"].flatten(0, 1)[None])  # PPO's own terms see plain images
    torch.testing.assert_close(*(torch.autograd.grad(x, list(policy.parameters())) for x in (actual, expected)))


def test_mixreg_blends_every_number_by_one_share_and_keeps_the_larger_shares_action():
    with trainer_for("algo=mixreg", "env=cartpole", "num_envs=32") as trainer:
        algorithm, batch = trainer.player.algorithm, trainer.collector.collect()
    samples, index = algorithm._samples(batch)
    side = (torch.arange(len(index)) % 2).float()[None]
    samples.obs, samples.action = {"obs": side[..., None].expand(-1, -1, 4)}, side[..., None].long()
    samples.log_prob, samples.advantage, samples.value, samples.target = (
        -side,
        2 * side,
        3 * side[..., None],
        4 * side[..., None],
    )
    mixed = algorithm.minibatch(samples, index)[0]
    share = mixed.obs["obs"][..., 0]
    for actual, factor in [(mixed.log_prob, -1), (mixed.advantage, 2), (mixed.value, 3), (mixed.target, 4)]:
        torch.testing.assert_close(actual.view_as(share), factor * share)
    assert_equal(mixed.action[..., 0], share.round().long())
    # Half of the partners are from the other side.
    assert ((share > 0.1) & (share < 0.9)).float().mean() == pytest.approx(
        0.5 - stats.beta(0.2, 0.2).cdf(0.1), abs=0.03
    )


def test_drac_needs_images():
    with pytest.raises(rlzoo.ConfigError, match="augments images"):
        rlzoo.train("algo=ucb_drac", "env=cartpole")


def test_the_bandit_is_resumed():
    run = rlzoo.train("algo=ucb_drac", *BEACON, "max_steps=1024")
    with trainer_for("algo=ucb_drac", *BEACON) as trainer:
        trainer.load_state_dict(saved(run.dir))
        learn(trainer)
        assert sum(map(len, trainer.player.algorithm.bandit.credits)) == 4


@pytest.mark.parametrize("algo", ["ucb_drac", "mixreg"])
def test_threads_change_nothing_but_rounding(algo):
    one, two = (rlzoo.train(f"algo={algo}", *BEACON, "max_steps=512", "precision=fp64", f"threads={n}") for n in (1, 2))
    torch.testing.assert_close(weights(one.dir), weights(two.dir))


@pytest.mark.parametrize("algo", ["ucb_drac", "mixreg", "acktr"])
def test_each_runs_on_atari(algo):
    run = rlzoo.train(
        f"algo={algo}",
        "env=pong",
        "backend=inline",
        "num_envs=2",
        "unroll_length=8",
        "warmup_steps=0",
        "total_steps=32",
    )
    assert metrics(run.dir)[-1]["grad_norm"] > 0


@pytest.mark.learning
@pytest.mark.parametrize("algo", ["ucb_drac", "mixreg"])
def test_each_learns_from_pixels(algo):
    assert rlzoo.evaluate(rlzoo.train(f"algo={algo}", *BEACON).dir).mean > 0.9


@pytest.mark.learning
def test_the_bandit_comes_to_avoid_an_augmentation_that_destroys_the_task():
    command = ["algo=ucb_drac", *BEACON, "algo.augmentation_weight=1", "log.every_updates=1"]
    assert rlzoo.train(*command, "algo.augmentations=[flip]").summary["mean_return"] < 0.9
    for seed in (1, 2, 3):
        run = rlzoo.train(*command, "algo.augmentations=[flip,cutout]", f"seed={seed}")
        assert np.mean([row["augmentation/flip"] for row in metrics(run.dir)[30:]]) < 1 / 3
        assert run.summary["mean_return"] > 0.9
