"""Steps with their targets, from which minibatches are cut."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from torch import Tensor

from rlzoo.unroll import Obs, Unroll


@dataclass(slots=True)
class Samples:
    """B trajectories of T steps, each tensor [T, B, ...]. Any choice of trajectories is a minibatch."""

    obs: Obs
    state: Tensor  # [B, R]
    resets: Tensor
    valid: Tensor | None
    action: Tensor
    log_prob: Tensor  # under the policy that acted
    value: Tensor  # [T, B, S] before this update
    target: Tensor  # [T, B, S]
    advantage: Tensor
    replayed: Tensor | None  # None if every step is fresh
    scale: Tensor | None  # what the advantages were multiplied by
    steps_per_trajectory: float  # the mean number that are valid, in the whole batch
    weight: float = 1.0  # that makes a mean over these valid steps count as they do in the whole batch

    @staticmethod
    def of(batch: Unroll, log_prob: Tensor, target: Tensor, advantage: Tensor, scale: Tensor | None) -> "Samples":
        return Samples(
            obs=batch.acted_obs,
            state=batch.state,
            resets=batch.resets,
            valid=batch.valid,
            action=batch.action,
            log_prob=log_prob,
            value=batch.value,
            target=target,
            advantage=advantage,
            replayed=None if batch.fresh.all() else batch.replayed.expand_as(advantage),
            scale=scale,
            steps_per_trajectory=len(batch.valid_steps) / batch.width,
        )

    def flattened(self) -> "Samples":
        """Return each step as a trajectory of its own, which suits a network without memory."""
        obs = {name: _in_a_row(entry) for name, entry in self.obs.items()}
        state = self.state.new_zeros(self.resets.numel(), 0)
        return replace(self._with(obs, state, _in_a_row(self.resets), None, _in_a_row), steps_per_trajectory=1)

    def select(self, index: Tensor) -> "Samples":
        """Return the trajectories at `index`."""
        on_device = index.to(self.action.device, non_blocking=True)
        obs = {name: _selected(entry, on_device) for name, entry in self.obs.items()}
        state = self.state.index_select(0, on_device)
        valid = None if self.valid is None else _selected(self.valid, index)
        return self._with(obs, state, _selected(self.resets, index), valid, lambda x: _selected(x, on_device))

    def only_valid(self, distribution: Tensor, value: Tensor) -> tuple["Samples", Tensor, Tensor]:
        """Return the valid steps in one row, and the same steps of a policy's outputs."""
        if self.valid is None:
            return self, distribution, value
        places = self.valid.flatten().nonzero()[:, 0].to(value.device, non_blocking=True)

        def take(tensor: Tensor) -> Tensor:
            return _selected(_in_a_row(tensor), places)

        kept = self._with({}, self.state, self.resets, None, take)
        kept.weight = len(places) / (self.valid.shape[1] * self.steps_per_trajectory)
        return kept, take(distribution), take(value)

    def _with(
        self, obs: Obs, state: Tensor, resets: Tensor, valid: Tensor | None, change: Callable[[Tensor], Tensor]
    ) -> "Samples":
        """Return samples with these inputs for the network, and with `change` applied to what the loss reads."""
        return Samples(
            obs=obs,
            state=state,
            resets=resets,
            valid=valid,
            action=change(self.action),
            log_prob=change(self.log_prob),
            value=change(self.value),
            target=change(self.target),
            advantage=change(self.advantage),
            replayed=None if self.replayed is None else change(self.replayed),
            scale=self.scale,
            steps_per_trajectory=self.steps_per_trajectory,
        )


def _in_a_row(tensor: Tensor) -> Tensor:
    return tensor.flatten(0, 1)[None]


def _selected(tensor: Tensor, index: Tensor) -> Tensor:
    # On a CPU, selecting along the first axis copies whole rows, and is several times faster.
    by_rows = tensor.shape[0] == 1 and tensor.numel() > 4 * tensor.shape[1]
    return tensor[0].index_select(0, index)[None] if by_rows else tensor.index_select(1, index)
