"""A policy with everything that it learns by."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from rlzoo.algos.algorithm import Algorithm, average
from rlzoo.errors import ConfigError, RunError
from rlzoo.networks.policy import Policy
from rlzoo.optim.optimizer import Optimizer
from rlzoo.replay.replay import Lens, Replay
from rlzoo.transforms.transform import Transforms
from rlzoo.unroll import Unroll
from rlzoo.upload import Uploader

AGENT = "agent"  # the name of the player that is shipped, and whose steps are the run's
_MEMORIES = ("replay", "algorithm", "optimizer")


@dataclass
class Player:
    policy: Policy
    transforms: Transforms
    replay: Replay
    algorithm: Algorithm
    optimizer: Optimizer
    leads: bool = True  # whether its updates are the run's

    def __post_init__(self) -> None:
        self.upload = Uploader(self.policy.device)
        self.latest: Unroll | None = None  # the last batch learnt from, if the optimiser is `watched`
        self.learning = False  # stays set if learning fails, which may leave the parts in no state to be saved

    def take_in(self, unroll: Unroll) -> Unroll:
        """Fit the transforms to a fresh unroll, and return it as the learner sees it."""
        self.learning = True
        if not unroll.raw_reward.isfinite().all():  # clipping could hide it
            raise self._diverged("the environment gave a reward that is not finite")
        transformed = self.transforms.fit(self.upload(unroll))
        self.learning = False
        return transformed

    def learn(self, unroll: Unroll, transformed: Unroll) -> dict[str, float]:
        """Make every update that is due once `take_in` has had this unroll, and return their mean metrics."""
        self.learning = True
        metrics = self._learn(unroll, transformed)
        self.learning = False
        return metrics

    def _learn(self, unroll: Unroll, transformed: Unroll) -> dict[str, float]:
        rows, metrics = [], {}
        if not unroll.warm_up:
            self.replay.add(unroll, transformed)
            for batch in self.replay.batches(unroll):
                ready = transformed if batch is unroll else self.transforms(self.upload(batch))
                self.replay.update_priorities(ready)
                self.optimizer.study(self.policy, ready)
                rows.append(self.algorithm.update(ready))
                self.latest = ready if self.optimizer.watched else None
                self.optimizer.progress.updates += self.leads
            metrics = self.transforms.learn(transformed) | (rows[0] if len(rows) == 1 else average(rows))
        self.policy.fit(transformed.acted_obs)  # only now, so that the update saw what the actors saw
        if not metrics:
            return {}
        values = torch.stack(list(metrics.values())).cpu()
        if not values.isfinite().all():
            raise self._diverged(", ".join(f"{k} is {v}" for k, v in metrics.items() if not v.isfinite()))
        return dict(zip(metrics, values.tolist(), strict=True)) | {"lr": self.optimizer.lr} | self.replay.metrics()

    def restart(self) -> None:
        """Forget the episodes in progress."""
        self.transforms.restart()
        self.replay.restart()

    def close(self) -> None:
        self.optimizer.close()
        self.replay.close()

    def state_dict(self) -> dict[str, Any]:
        if not all(tensor.isfinite().all() for tensor in (*self.policy.tensors(), *self.transforms.buffers())):
            raise self._diverged("a weight or a normaliser's statistic is not finite")
        return {name: getattr(self, name).state_dict() for name in ("policy", "transforms", *_MEMORIES)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        load_weights(self.policy, self.transforms, state)
        for name in _MEMORIES:
            getattr(self, name).load_state_dict(state[name])

    def _diverged(self, cause: str) -> RunError:
        return RunError(
            f"Non-finite loss after {self.optimizer.progress.steps:,} steps: {cause}. "
            "The last good checkpoint is kept. Look for NaN in the environment's output, or lower optimizer.lr."
        )


def lens_of(algorithm: Algorithm) -> Lens:
    policy = algorithm.policy

    def features(part: Unroll) -> Tensor:
        return policy.features(part.acted_obs, part.state, part.resets)[:, : policy.size].unflatten(
            0, part.reward.shape
        )

    return Lens(
        features=lambda unroll: algorithm.optimizer.spread(unroll.to(policy.device).cast(policy.dtype), features).cpu(),
        value_errors=lambda unroll: algorithm.value_errors(unroll).cpu(),
    )


def load_weights(policy: nn.Module, transforms: nn.Module, state: dict[str, Any]) -> None:
    """Load a saved player's policy, and the statistics of those transforms that it had too."""
    saved, wanted = (
        {name: list(x.shape) for name, x in side.items()} for side in (state["policy"], policy.state_dict())
    )
    for name in wanted | saved:
        if saved.get(name) != wanted.get(name):
            raise ConfigError(
                f"The saved weights do not fit this network and environment: {name} has shape "
                f"{saved.get(name, 'none')} there and {wanted.get(name, 'none')} here."
            )
    policy.load_state_dict(state["policy"])
    own = transforms.state_dict()  # what is kept for each environment cannot carry over to another number of them
    transforms.load_state_dict(
        own | {k: x for k, x in state["transforms"].items() if k in own and x.shape == own[k].shape}
    )
