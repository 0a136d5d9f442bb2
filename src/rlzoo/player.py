"""A policy with everything that it learns by."""

from dataclasses import dataclass, fields
from typing import Any

import torch
from torch import nn

from rlzoo.algos.algorithm import Algorithm, average
from rlzoo.errors import ConfigError, RunError
from rlzoo.networks.policy import Policy
from rlzoo.optim.optimizer import Optimizer
from rlzoo.replay.replay import Replay
from rlzoo.transforms.transform import Transforms
from rlzoo.unroll import Unroll
from rlzoo.upload import Uploader


@dataclass
class Player:
    policy: Policy
    transforms: Transforms
    replay: Replay
    algorithm: Algorithm
    optimizer: Optimizer

    def __post_init__(self) -> None:
        self.upload = Uploader(self.policy.device)
        self.learning = False  # stays set if `learn` fails, which may leave the parts in no state to be saved

    def learn(self, unroll: Unroll) -> dict[str, float]:
        """Take in a fresh unroll, make every update that is then due, and return their mean metrics."""
        self.learning = True
        metrics = self._learn(unroll)
        self.learning = False
        return metrics

    def _learn(self, unroll: Unroll) -> dict[str, float]:
        if not unroll.raw_reward.isfinite().all():  # clipping could hide it
            raise self._diverged("the environment gave a reward that is not finite")
        fresh, rows = self.upload(unroll), []
        transformed = self.transforms.fit(fresh)
        if not unroll.warm_up:
            self.replay.add(unroll)
            for batch in self.replay.batches(unroll):
                ready = transformed if batch is unroll else self.transforms(self.upload(batch))
                rows.append(self.algorithm.update(ready))
                self.optimizer.progress.updates += 1
        self.policy.encoder.fit(fresh.acted_obs)  # only now, so that the update saw what the actors saw
        if not rows:
            return {}
        metrics = rows[0] if len(rows) == 1 else average(rows)
        values = torch.stack(list(metrics.values())).cpu()
        if not values.isfinite().all():
            raise self._diverged(", ".join(f"{k} is {v}" for k, v in metrics.items() if not v.isfinite()))
        return dict(zip(metrics, values.tolist(), strict=True)) | {"lr": self.optimizer.lr} | self.replay.metrics()

    def state_dict(self) -> dict[str, Any]:
        if not all(tensor.isfinite().all() for tensor in (*self.policy.tensors(), *self.transforms.buffers())):
            raise self._diverged("a weight or a normaliser's statistic is not finite")
        return {part.name: getattr(self, part.name).state_dict() for part in fields(self)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        load_weights(self.policy, self.transforms, state)
        for name in ("replay", "algorithm", "optimizer"):
            getattr(self, name).load_state_dict(state[name])

    def _diverged(self, cause: str) -> RunError:
        return RunError(
            f"Non-finite loss after {self.optimizer.progress.steps:,} steps: {cause}. "
            "The last good checkpoint is kept. Look for NaN in the environment's output, or lower optimizer.lr."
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
