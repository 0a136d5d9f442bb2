"""Each optimiser against its rule, worked on one number at a time."""

import math
from types import SimpleNamespace

import pytest
import torch

from rlzoo.config.catalog import Catalog
from rlzoo.config.run import choose

RATE, L1, L2 = 0.1, 0.2, 0.3
GRADIENTS = [0.5, -1.5, 0.05, 2.0, 1.0, -0.3]


def soft(x, threshold):
    return math.copysign(max(abs(x) - threshold, 0), x)


def sign(x):
    return (x > 0) - (x < 0)


def step(name, s, g):
    """Return the next weight. `s` has the weight, the count, and accumulators that each rule reads as it needs."""
    s.mean, s.square = 0.9 * s.mean + 0.1 * g, 0.999 * s.square + 0.001 * g * g
    s.total, s.momentum, before, s.squares = s.total + g, 0.9 * s.momentum + g, s.squares, s.squares + g * g
    s.slow, s.from_one, s.recent = (
        0.99 * s.slow + 0.01 * g * g,
        0.9 * s.from_one + 0.1 * g * g,
        0.95 * s.recent + 0.05 * g * g,
    )
    root, debias = math.sqrt(s.squares), math.sqrt(1 - 0.999**s.t) / (1 - 0.9**s.t)
    delta = math.sqrt(s.deltas + 1e-8) / math.sqrt(s.recent + 1e-8) * g
    s.deltas, s.z = 0.95 * s.deltas + 0.05 * delta**2, s.z + g - (root - math.sqrt(before)) * s.w / RATE
    adam = s.w - RATE * s.mean / (1 - 0.9**s.t) / (math.sqrt(s.square / (1 - 0.999**s.t)) + 1e-5)
    return {
        "sgd": s.w - RATE * g,
        "momentum": s.w - RATE * s.momentum,
        "adam": adam,
        "lazy_adam": adam,
        "nadam": s.w - RATE * debias * (0.9 * s.mean + 0.1 * g) / (math.sqrt(s.square) + 1e-8),
        "adadelta": s.w - RATE * delta,
        "adagrad": s.w - RATE * g / root,
        "rmsprop": s.w - RATE * g / (math.sqrt(s.slow) + 1e-5),
        "rmsprop_tf": s.w - RATE * g / math.sqrt(s.from_one + 1e-10),
        "power_sign": s.w - RATE * math.exp(sign(g) * sign(s.mean)) * g,
        "add_sign": s.w - RATE * (1 + sign(g) * sign(s.mean)) * g,
        "proximal_sgd": soft(s.w - RATE * g, RATE * L1) / (1 + RATE * L2),
        "proximal_adagrad": soft(s.w - RATE / root * g, RATE / root * L1) / (1 + RATE / root * L2),
        "adagrad_da": s.first - RATE * soft(s.total, L1 * s.t) / (RATE * L2 * s.t + root),
        "ftrl": -soft(s.z, L1) / (root / RATE + 2 * L2),
    }[name]


def trajectory(name, first, **settings):
    """Return the weight after each step, with the optimiser saved and built anew half way."""
    with Catalog().opened() as catalog:
        part, config = choose(
            "optimizer", catalog.load({"optimizer": name})["optimizer"] | {"lr": RATE, "max_grad_norm": None} | settings
        )
    weight, weights = torch.tensor([first], dtype=torch.float64, requires_grad=True), []
    optimizer = part(config, [weight])
    for number, gradient in enumerate(GRADIENTS):
        if number == 3:
            torch.save(optimizer.state_dict(), "optimizer.pt")
            optimizer = part(config, [weight])
            optimizer.load_state_dict(torch.load("optimizer.pt", weights_only=True))
        optimizer.step(lambda _, g=gradient: {"loss": g * weight.sum()}, torch.arange(1))
        weights.append(weight.item())
    return weights


@pytest.mark.parametrize("first", [1.0, -0.02])
@pytest.mark.parametrize("name", sorted(set(Catalog().describe("optimizer")) - {"elastic_average", "kfac"}))
def test_each_rule(name, first):
    zeros = dict.fromkeys(["mean", "square", "total", "momentum", "slow", "recent", "deltas"], 0.0)
    state = SimpleNamespace(**zeros, w=first, first=first, squares=0.1, from_one=1.0, z=-first * 0.1**0.5 / RATE)
    expected = []
    for state.t, gradient in enumerate(GRADIENTS, 1):
        state.w = step(name, state, gradient)
        expected.append(state.w)
    penalties = {"l1": L1, "l2": L2} if name.startswith(("proximal", "ftrl", "adagrad_da")) else {}
    assert trajectory(name, first, **penalties) == pytest.approx(expected, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("name", ["adagrad_da", "ftrl"])
def test_rules_that_rebuild_weights_keep_the_first_ones(name):
    assert trajectory(name, 3.0, lr=1e-9) == pytest.approx([3.0] * 6)


def test_elastic_averaging_pulls_weights_and_centre_together():
    weight, centre, momentum, expected = 1.0, 1.0, 0.0, []
    for number, gradient in enumerate(GRADIENTS, 1):
        momentum = 0.5 * momentum + gradient + 0.45 / RATE * (weight - centre)
        weight -= RATE * momentum
        if number % 2 == 0:
            weight, centre = weight - 0.45 * (weight - centre), centre + 0.45 * (weight - centre)
        expected.append(weight)
    inner = {"name": "sgd", "momentum": 0.5}
    assert trajectory("elastic_average", 1.0, period=2, inner=inner) == pytest.approx(expected)
