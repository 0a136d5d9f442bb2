"""Reward streams: rewards that each have a value, a discount and a weight of their own."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from rlzoo.unroll import Unroll

EXTRINSIC = "extrinsic"  # `Unroll.reward`. Any other stream's rewards are in `Unroll.extras`, under its name.


class RewardStream(NamedTuple):
    name: str = EXTRINSIC
    weight: float = 1.0  # the weight of its advantage
    gamma: float | None = None  # null for the algorithm's
    episodic: bool = True  # otherwise its return runs on into the next episode


class Streams:
    """The streams that a policy has values for, the extrinsic one first. They make a last axis, of size S."""

    def __init__(self, streams: Sequence[RewardStream] = (RewardStream(),)) -> None:
        self.streams = list(streams)

    def __len__(self) -> int:
        return len(self.streams)

    def terms(self, unroll: Unroll, gamma: float) -> dict[str, Tensor]:
        """Return `reward`, `discount` and `ended` for the functions of `rlzoo.returns`, each [T, B, S]."""
        ended = unroll.ended
        goes_on = (~unroll.terminated).to(unroll.value.dtype)
        per_stream = []
        past_end = torch.zeros_like(ended)  # a trace also stops where a segment does
        if unroll.valid is not None:
            past_end[:-1] = ~unroll.valid[1:].to(ended.device, non_blocking=True)
        for name, _, own_gamma, episodic in self.streams:
            reward = unroll.reward if name == EXTRINSIC else unroll.extras[name]
            discount = goes_on if episodic else torch.ones_like(goes_on)
            discount = discount * (gamma if own_gamma is None else own_gamma)
            per_stream.append((reward, discount, ended | past_end if episodic else past_end))
        stacked = (torch.stack(term, -1) for term in zip(*per_stream, strict=True))
        return dict(zip(("reward", "discount", "ended"), stacked, strict=True))

    def mix(self, advantage: Tensor) -> Tensor:
        """Return the weighted sum over the last axis."""
        first, *rest = (stream.weight * x for stream, x in zip(self.streams, advantage.unbind(-1), strict=True))
        return sum(rest, first)

    def next_values(self, value: Tensor, final_value: Tensor, truncated: Tensor) -> Tensor:
        """Return the value of the state that each step reached, [T, B, S].

        Args:
            value: [T + 1, B, S] value of each observation.
            final_value: value of each of `Unroll.final_obs`, which stands in where a reset hid that state. A stream
                that is not episodic goes on from the state after the reset.
            truncated: [T, B] bool.
        """
        return self.reached(value, at_their_steps(final_value, truncated), truncated)

    def reached(self, value: Tensor, final_value: Tensor, truncated: Tensor) -> Tensor:
        """As `next_values`, but with [T, B, S] final values, each at the step that was truncated."""
        at_cuts = torch.where(truncated[..., None], final_value, value[1:])
        return torch.stack([(at_cuts if x.episodic else value[1:])[..., i] for i, x in enumerate(self.streams)], -1)


def at_their_steps(final_value: Tensor, truncated: Tensor) -> Tensor:
    """Spread the values of `Unroll.final_obs` over [T, B, S], with 0 wherever no episode was cut."""
    by_trajectory = final_value.new_zeros(*truncated.T.shape, final_value.shape[-1])
    return by_trajectory.masked_scatter_(truncated.T[..., None], final_value).transpose(0, 1).contiguous()
