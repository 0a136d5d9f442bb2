"""Targets and advantages, as pure functions of [T, B] tensors. No gradient flows through them."""

import torch
from torch import Tensor


@torch.no_grad()
def gae(*, reward: Tensor, value: Tensor, next_value: Tensor, discount: Tensor, ended: Tensor, lam: float) -> Tensor:
    """Return generalised advantage estimates, [T, B] (Schulman et al., arXiv:1506.02438).

    Args:
        reward: [T, B] reward for action t.
        value: [T, B] value of the state in which action t was taken.
        next_value: [T, B] value of the state it led to, before any reset.
        discount: [T, B] gamma, or 0 where action t reached a terminal state.
        ended: [T, B] bool, true at a terminal state or a time limit.
        lam: trace decay, from 0 (one-step TD error) to 1 (full return).
    """
    _check_shapes(reward=reward, value=value, next_value=next_value, discount=discount, ended=ended)
    # A time limit cuts the trace but still bootstraps, so `discount` alone cannot mark it.
    return discounted_sums(reward + discount * next_value - value, lam * discount * ended.logical_not())


@torch.no_grad()
def vtrace(
    *,
    log_ratio: Tensor,
    reward: Tensor,
    value: Tensor,
    next_value: Tensor,
    discount: Tensor,
    ended: Tensor,
    rho_bar: float = 1.0,
    c_bar: float = 1.0,
    pg_rho_bar: float = 1.0,
    lam: float = 1.0,
    trusted: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Return V-trace's value targets and policy-gradient advantages, each [T, B] (Espeholt et al., arXiv:1802.01561).

    Args:
        log_ratio: [T, B] log probability of action t under the learner, less that under the actor.
        reward, value, next_value, discount, ended, lam: as for `gae`, with the learner's values.
        rho_bar: clip on the ratio in the temporal difference.
        c_bar: clip on the ratio in the trace.
        pg_rho_bar: clip on the ratio in the advantage.
        trusted: [T, B] bool, LASER's mask (Schmitt et al., arXiv:1909.11583). A rejected step has no advantage
            and its own value as its target, so earlier steps bootstrap from there.
    """
    _check_shapes(
        log_ratio=log_ratio, reward=reward, value=value, next_value=next_value, discount=discount, ended=ended
    )
    ratio = log_ratio.exp() if trusted is None else log_ratio.exp().where(trusted, 0)
    error = reward + discount * next_value - value
    carry = discount * ended.logical_not()
    correction = discounted_sums(ratio.clamp(max=rho_bar) * error, lam * carry * ratio.clamp(max=c_bar))
    error[:-1] += carry[:-1] * correction[1:]  # now against the next step's target, not its value
    return value + correction, ratio.clamp(max=pg_rho_bar) * error


@torch.no_grad()
def retrace(
    *,
    log_ratio: Tensor,
    reward: Tensor,
    q: Tensor,
    next_value: Tensor,
    discount: Tensor,
    ended: Tensor,
    lam: float = 1.0,
) -> Tensor:
    """Return Retrace's targets for the values of the actions taken, [T, B] (Munos et al., arXiv:1606.02647).

    Args:
        log_ratio, reward, discount, ended, lam: as for `vtrace`.
        q: [T, B] value of action t.
        next_value: [T, B] expected value, under the learner, of the actions in the state that it led to.
    """
    _check_shapes(log_ratio=log_ratio, reward=reward, q=q, next_value=next_value, discount=discount, ended=ended)
    next_trace = lam * log_ratio.clamp(max=0).exp().roll(-1, 0)
    return q + discounted_sums(reward + discount * next_value - q, discount * ended.logical_not() * next_trace)


def running_sums(reward: Tensor, gamma: float, goes_on: Tensor, carry: Tensor, env_indices: Tensor) -> Tensor:
    """Return discounted sums of past rewards, [T, B]. `carry[env_indices]` holds them from one call to the next."""
    backwards = reward.flip(0)
    backwards[-1] += gamma * carry[env_indices]
    sums = discounted_sums(backwards, gamma * goes_on.roll(1, 0).flip(0).to(reward.dtype)).flip(0)
    carry[env_indices] = sums[-1] * goes_on[-1]
    return sums


def discounted_sums(term: Tensor, decay: Tensor) -> Tensor:
    """Solve x[t] = term[t] + decay[t] * x[t + 1], overwriting both. Each of log2(T) rounds doubles the span summed."""
    span = 1
    while span < len(term):
        term[:-span] += decay[:-span] * term[span:]
        decay[:-span] = decay[:-span] * decay[span:]
        span *= 2
    return term


def _check_shapes(**tensors: Tensor) -> None:
    shapes = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
    if len(set(shapes.values())) > 1:
        raise ValueError(f"every argument must have the same shape, [T, B]; got {shapes}")
