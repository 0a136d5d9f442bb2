"""Random network distillation (Burda et al., arXiv:1810.12894)."""

import math
from dataclasses import field, replace
from functools import partial
from typing import Annotated, Any

import numpy as np
import torch
from gymnasium import Space, spaces
from pydantic import Field
from torch import Tensor, nn

from rlzoo.networks.acting import Acting
from rlzoo.networks.config import Conv, NetworkConfig
from rlzoo.networks.encoder import Encoder
from rlzoo.networks.layers import MLP, Dense, hidden_weight
from rlzoo.networks.preprocess import NormalizeObs
from rlzoo.networks.summary import PredictorSummary
from rlzoo.optim.graphs import StaticLoss
from rlzoo.optim.optimizer import Optimizer
from rlzoo.registry import register
from rlzoo.schema import Count, Fixed, Positive, settings
from rlzoo.spaces import Spaces, image_layout, shape_of
from rlzoo.transforms.bonus import Bonus, BonusConfig
from rlzoo.unroll import Metrics, Obs, Unroll


@settings
class RNDConfig(BonusConfig):
    newest_frame: Fixed[bool] = True  # of a stack of frames; otherwise all of them
    # Filters, kernel and stride of each, in both networks.
    convs: Fixed[list[Conv]] = field(default_factory=lambda: [(32, 8, 4), (64, 4, 2), (64, 3, 1)])
    pad_images: Fixed[bool] = True  # as the network's setting of that name
    padded: Fixed[bool] = False  # as TensorFlow's "same"
    vector_layers: Fixed[list[Count]] = field(default_factory=lambda: [64, 64])  # the trunk for what is not an image
    # Dense layers that only the predictor has.
    predictor_layers: Fixed[Annotated[list[Count], Field(min_length=1)]] = field(default_factory=lambda: [64])
    outputs: Fixed[Count] = 64  # the width of the embedding
    # The predictor's training, by an optimiser like the policy's:
    lr: Positive | None = None  # null for the same rate
    epochs: Count = 4  # over each fresh unroll
    minibatches: Count = 4  # in each
    share: Annotated[float, Field(gt=0, le=1)] = 0.25  # of the fresh steps that each epoch takes


class Embedding(nn.Module):
    def __init__(self, config: RNDConfig, entries: Spaces, hidden: list[int]) -> None:
        super().__init__()
        trunk = NetworkConfig(
            convs=config.convs,
            pad_images=config.pad_images,
            padded_trunk="plain" if config.padded else None,
            image_layers=[],
            vector_layers=config.vector_layers,
            activation="leaky_relu",
        )
        self.encoder = Encoder(trunk, entries, NormalizeObs())
        self.hidden = MLP(self.encoder.size, hidden, "relu", "orthogonal")
        self.last = Dense(hidden_weight(config.outputs, self.hidden.size, "orthogonal"))

    def forward(self, obs: Obs, dtype: torch.dtype) -> Tensor:
        x = self.hidden.forward(self.encoder.forward(obs, dtype))
        return self.last.forward(x).to(self.last.weight.dtype)


@register("intrinsic", "rnd")
class RND(Bonus):
    """Novelty is the error of a predictor that is learning to match a fixed random network."""

    Config = RNDConfig

    def __init__(self, config: RNDConfig, *, policy: Acting, optimizer: Optimizer, **shared: Any) -> None:
        super().__init__(config, policy=policy, optimizer=optimizer, **shared)
        self.stacks = [name for name, space in self.entries.items() if config.newest_frame and _is_stack(space)]
        seen = self.entries | {
            name: spaces.Box(0, 255, (1, *shape_of(self.entries[name])[1:]), np.uint8) for name in self.stacks
        }
        self.target, self.predictor = Embedding(config, seen, []), Embedding(config, seen, config.predictor_layers)
        for ours, theirs in zip(self.target.encoder.entries, self.predictor.encoder.entries, strict=True):
            if shared_statistics := getattr(theirs, "standardizer", None):
                ours.standardizer = shared_statistics
        self.target.requires_grad_(False)
        self.dtype = policy.trunk_dtype
        (self.double() if self.dtype == torch.float64 else self).to(policy.device)
        self.optimizer = optimizer.sibling("predictor", self.predictor.parameters(), config.lr)
        self.summaries = [module for module in policy.modules() if isinstance(module, PredictorSummary)]
        self._show()

    @classmethod
    def policy_needs(cls, config: RNDConfig) -> dict[str, Any]:
        return super().policy_needs(config) | {"predictor_shape": (config.outputs, config.predictor_layers[-1])}

    def novelty(self, unroll: Unroll, *, fresh: bool) -> Tensor:
        frames = self._frames(unroll)
        if fresh:
            # First, so that the rewards and every epoch of training share one pass of the target.
            self.predictor.encoder.fit({name: x[1:].flatten(0, 1)[None] for name, x in frames.obs.items()})
            if unroll.warm_up:
                return torch.zeros_like(unroll.reward)
        both = self.optimizer.shards.map(self._target_and_error, frames)
        if fresh:
            self._lesson = {name: x[1:].flatten(0, 1) for name, x in frames.obs.items()}, both[..., :-1].flatten(0, 1)
        return both[..., -1]

    def _frames(self, unroll: Unroll) -> Unroll:
        obs = {
            name: unroll.obs[name][:, :, -1:].contiguous() if name in self.stacks else unroll.obs[name]
            for name in self.entries
        }
        return replace(unroll, obs=obs)

    def _target_and_error(self, part: Unroll) -> Tensor:
        obs = {name: x[1:].flatten(0, 1) for name, x in part.obs.items()}
        target = self.target(obs, self.dtype)
        error = (self.predictor(obs, self.dtype) - target).square().mean(1, keepdim=True)
        return torch.cat([target, error], 1).unflatten(0, part.reward.shape)

    def learn(self, unroll: Unroll) -> Metrics:
        """Train on the fresh unroll alone. Replay would make rewarded places look stale, and drive the policy off."""
        config, count, losses = self.config, math.ceil(self.config.share * unroll.steps), []
        bind = StaticLoss if type(self) is RND else partial
        for _ in range(config.epochs):
            for index in torch.randperm(unroll.steps)[:count].tensor_split(min(config.minibatches, count)):
                losses.append(self.optimizer.step(bind(self._loss, *self._lesson), index)["loss"])
        self._show()
        return super().learn(unroll) | {"predictor_loss": torch.stack(losses).mean()}

    def _loss(self, obs: Obs, target: Tensor, index: Tensor) -> Metrics:
        index = index.to(target.device, non_blocking=True)
        predicted = self.predictor({name: x.index_select(0, index) for name, x in obs.items()}, self.dtype)
        return {"loss": (predicted - target.index_select(0, index)).square().mean()}

    @torch.no_grad()
    def _show(self) -> None:
        for summary in self.summaries:
            summary.weight.copy_(self.predictor.last.weight)
            summary.bias.copy_(self.predictor.last.bias)


def _is_stack(space: Space) -> bool:
    """Return whether the first axis of a uint8 image counts frames. Three channels are taken for colours."""
    layout = image_layout(space) or ""
    return space.dtype == np.uint8 and (layout.startswith("S") or (layout == "CHW" and shape_of(space)[0] != 3))
