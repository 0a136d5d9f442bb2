"""A policy with everything that it learns by."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor, nn

from rlzoo.algos.algorithm import PRIORITIES, Algorithm, average
from rlzoo.errors import ConfigError, RunError
from rlzoo.networks.acting import Acting
from rlzoo.networks.moments import Standardizer
from rlzoo.networks.policy import Policy
from rlzoo.optim.optimizer import Optimizer
from rlzoo.replay.replay import Lens, Replay
from rlzoo.runtime.capturing.captured import Capture
from rlzoo.runtime.upload import Uploader
from rlzoo.transforms.transform import Transforms
from rlzoo.unroll import Metrics, Unroll

AGENT = "agent"  # the name of the player that is shipped, and whose steps are the run's


@dataclass
class Player:
    policy: Acting
    transforms: Transforms
    replay: Replay
    algorithm: Algorithm
    optimizer: Optimizer
    capture: Capture = field(default_factory=Capture)  # for a function that is called once in each cycle

    def __post_init__(self) -> None:
        self.upload = Uploader(self.policy.device)
        # Fitting to images is mostly arithmetic, and a user's network or transform may keep numbers in Python.
        is_small = self.capture.trusted and not self.policy.sees_images
        has_a_fit = any(isinstance(module, Standardizer) for module in self.policy.modules())  # or a graph is empty
        self._fit_policy = (self.capture if is_small and has_a_fit else Capture()).of(
            self.policy.fit, "fitting the observations"
        )
        self._captured_reward = None
        # A graph would keep a copy of all the images.
        if self.capture.is_on and self.transforms.traceable and not self.policy.sees_images:
            self._captured_reward = replace(self.capture, trusted=True).of(self._fitted_reward, "fitting the rewards")
        self.learning = False  # stays set if learning fails, which may leave the parts in no state to be saved

    def take_in(self, unroll: Unroll) -> Unroll:
        """Fit the transforms to a fresh unroll, and return it as the learner sees it."""
        self.learning = True
        if not unroll.raw_reward.isfinite().all():  # clipping could hide it
            raise self._diverged("the environment gave a reward that is not finite")
        seen = self.upload(unroll)
        if self._captured_reward and seen.valid is None:
            seen = replace(seen, reward=self._captured_reward(seen.without_finals()))
        else:
            seen = self.transforms.fit(seen)
        self.learning = False
        return seen

    def _fitted_reward(self, unroll: Unroll) -> Tensor:
        return self.transforms.fit(unroll).reward

    def learn(
        self, unroll: Unroll, seen: Unroll, after_update: Callable[[Unroll], None] = lambda _: None
    ) -> dict[str, float]:
        """Make every update that is due, and return their mean metrics.

        Args:
            seen: what `take_in` made of the fresh `unroll`.
            after_update: is called with each batch, once it has been learnt from.
        """
        self.learning = True
        metrics = (
            {} if unroll.warm_up or unroll.idle_steps == unroll.steps else self._update(unroll, seen, after_update)
        )
        self._fit_policy(seen.acted_obs)  # only now, so that the update saw what the actors saw
        figures = self._read(metrics) if metrics else {}
        self.learning = False
        return figures

    def _update(self, unroll: Unroll, seen: Unroll, after_update: Callable[[Unroll], None]) -> Metrics:
        rows = []
        self.replay.add(unroll, seen)
        for drawn in self.replay.batches(unroll):
            batch = seen if drawn is unroll else self.transforms(self.upload(drawn))
            self.replay.update_priorities(batch)
            self.optimizer.expire()
            self.algorithm.begin_update()
            self.optimizer.study(self.policy, batch)
            metrics = self.algorithm.update(batch)
            if PRIORITIES in metrics:
                self.replay.set_priorities(metrics.pop(PRIORITIES))
            rows.append({name: _scalar(name, value, like=batch.reward) for name, value in metrics.items()})
            after_update(batch)
        return self.transforms.learn(seen) | (rows[0] if len(rows) == 1 else average(rows))

    def _read(self, metrics: Metrics) -> dict[str, float]:
        """Bring the metrics to the host, in the cycle's one transfer."""
        values = torch.stack(list(metrics.values())).cpu()
        if not values.isfinite().all():
            raise self._diverged(", ".join(f"{name} is {x}" for name, x in metrics.items() if not x.isfinite()))
        return {"lr": self.optimizer.lr} | dict(zip(metrics, values.tolist(), strict=True)) | self.replay.metrics()

    def restart(self) -> None:
        """Forget the episodes in progress."""
        self.transforms.restart()
        self.replay.restart()

    def close(self) -> None:
        self.optimizer.close()
        self.replay.close()

    def state_dict(self) -> dict[str, Any]:
        networks = (self.policy, self.algorithm.models, self.transforms)
        if not all(tensor.isfinite().all() for network in networks for tensor in network.state_dict().values()):
            raise self._diverged("a weight or a normaliser's statistic is not finite")
        parts = {"policy": self.policy, "transforms": self.transforms, **self._memories()}
        return {name: part.state_dict() for name, part in parts.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        load_weights(self.policy, self.transforms, state)
        for name, part in self._memories().items():
            part.load_state_dict(state[name])

    def start_from(self, state: dict[str, Any]) -> None:
        """Take another run's policy and normalisers, and those of its models that this algorithm has too."""
        load_weights(self.policy, self.transforms, state)
        _load_what_fits(self.algorithm.models, state["models"])

    def _memories(self) -> dict[str, Any]:
        """Return the parts that only learning needs."""
        algorithm = self.algorithm
        return {"replay": self.replay, "algorithm": algorithm, "models": algorithm.models, "optimizer": self.optimizer}

    def _diverged(self, cause: str) -> RunError:
        return RunError(
            f"Non-finite loss after {self.optimizer.progress.steps:,} steps: {cause}. "
            "The last good checkpoint is kept. Look for NaN in the environment's output, or lower optimizer.lr."
        )


def _scalar(name: str, value: Tensor | float, like: Tensor) -> Tensor:
    if not isinstance(value, Tensor):
        return like.new_tensor(value)
    if value.ndim:
        raise ConfigError(f"update must return one number for each metric, but '{name}' has shape {list(value.shape)}.")
    return value


def with_features(policy: Acting) -> Policy:
    """Return the policy, if it has the features by which some replay rules compare steps."""
    if not isinstance(policy, Policy):
        raise ConfigError(
            f"Elite and attentive replay compare an actor-critic's features. {type(policy).__name__} has none."
        )
    return policy


def lens_of(algorithm: Algorithm) -> Lens:
    def features_of_piece(piece: Unroll) -> Tensor:
        policy = with_features(algorithm.policy)
        features = policy.features(piece.acted_obs, piece.state, piece.resets)
        return policy.actor_features(features).unflatten(0, piece.reward.shape)

    def features(unroll: Unroll) -> Tensor:
        uploaded = unroll.to(algorithm.policy.device).cast(algorithm.policy.dtype)
        return algorithm.optimizer.shards.map(features_of_piece, uploaded).cpu()

    return Lens(features, value_errors=lambda unroll: algorithm.value_errors(unroll).cpu())


def load_weights(policy: nn.Module, transforms: nn.Module, state: dict[str, Any]) -> None:
    """Load a saved player's policy, and the statistics of those transforms that it had too."""
    saved = {name: list(x.shape) for name, x in state["policy"].items()}
    wanted = {name: list(x.shape) for name, x in policy.state_dict().items()}
    for name in wanted | saved:
        if saved.get(name) != wanted.get(name):
            raise ConfigError(
                f"The saved weights do not fit this network and environment: {name} has shape "
                f"{saved.get(name, 'none')} there and {wanted.get(name, 'none')} here."
            )
    policy.load_state_dict(state["policy"])
    _load_what_fits(transforms, state["transforms"])  # what is kept for each environment may be for another number


def _load_what_fits(module: nn.Module, saved: dict[str, Tensor]) -> None:
    own = module.state_dict()
    module.load_state_dict(own | {name: x for name, x in saved.items() if name in own and x.shape == own[name].shape})
