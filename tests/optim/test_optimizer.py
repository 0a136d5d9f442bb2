import pytest
import torch

from rlzoo.optim.rules import Adam, AdamConfig, RMSprop, RMSpropConfig
from rlzoo.optim.schedule import Schedule
from rlzoo.progress import Progress


@pytest.mark.parametrize(
    ("schedule", "factors"),
    [
        (Schedule(), [1, 1, 1]),
        (Schedule(shape="linear"), [1, 0.5, 0]),
        (Schedule(shape="exponential", rate=0.25), [1, 0.5, 1 / 64]),
        (Schedule(shape="inverse_time", rate=2, span=50), [1, 1 / 3, 1 / 13]),
        (Schedule(shape="natural_exp", rate=2), [1, 0.36787944, 0.00247875218]),
        (Schedule(shape="linear", final=0.2, span=200), [1, 0.8, 0.2]),
        (Schedule(shape="quadratic", final=0.2, span=10, unit="updates"), [1, 0.4, 0.2]),
    ],
)
def test_schedules(schedule, factors):
    moments = [Progress(total_steps=100, steps=steps, updates=steps // 10) for steps in (0, 50, 300)]
    assert [schedule.factor(progress) for progress in moments] == pytest.approx(factors)


@pytest.mark.parametrize("threads", [1, 3, 8])
def test_rmsprop_steps_on_the_clipped_mean_gradient_at_the_scheduled_rate(threads):
    weight, data = torch.zeros(2, requires_grad=True), torch.tensor([[6.0, 0], [0, 8], [9, 4], [0, 0], [0, 8]])
    config = RMSpropConfig(lr=0.2, eps=0.01, max_grad_norm=1, schedule=Schedule(shape="linear"))
    optimizer = RMSprop(config, [weight], Progress(total_steps=10, steps=5), threads)
    metrics = optimizer.step(
        lambda index: {"loss": (data[index] @ weight).mean(), "x": data[index, 0].mean()}, torch.arange(5)
    )
    gradient = torch.tensor([0.6, 0.8])
    torch.testing.assert_close(weight.detach(), -0.1 * gradient / ((0.01 * gradient**2).sqrt() + 0.01))
    assert (metrics["x"], metrics["grad_norm"]) == pytest.approx((3, 5))
    optimizer.close()


def test_a_restored_optimizer_keeps_its_moments_and_takes_new_settings():
    weight = torch.ones(1, requires_grad=True)
    old, new = Adam(AdamConfig(eps=1e-3), [weight]), Adam(AdamConfig(eps=0.5), [weight])
    old.step(lambda index: {"loss": 0.25 * weight.sum()}, torch.arange(1))
    new.load_state_dict(old.state_dict())
    assert new.rule.state[weight]["exp_avg"].item() == pytest.approx(0.025)
    before = weight.item()
    new.step(lambda index: {"loss": 0.25 * weight.sum()}, torch.arange(1))
    assert before - weight.item() == pytest.approx(3e-4 * 0.25 / (0.25 + 0.5), rel=1e-3)


def test_adam_takes_the_steps_of_torchs_plain_form():
    start = [torch.randn(3), torch.randn(2, 2)]
    ours, theirs = ([weight.clone().requires_grad_() for weight in start] for _ in range(2))
    optimizer = Adam(AdamConfig(lr=0.1, betas=(0.8, 0.9), eps=0.01, weight_decay=0.3, max_grad_norm=None), ours)
    plain = torch.optim.Adam(theirs, 0.1, (0.8, 0.9), 0.01, 0.3, foreach=False)
    for _ in range(5):
        optimizer.step(lambda _: {"loss": sum(weight.sin().sum() for weight in ours)}, torch.arange(1))
        plain.zero_grad()
        sum(weight.sin().sum() for weight in theirs).backward()
        plain.step()
    torch.testing.assert_close(ours, theirs)
