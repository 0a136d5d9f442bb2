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
from rlzoo.optim.losses import StaticLoss
from rlzoo.optim.optimizer import Optimizer
from rlzoo.registry import register
from rlzoo.schema import Count, Fixed, Positive, settings
from rlzoo.spaces import Spaces, image_layout, shape_of
from rlzoo.transforms.bonus import Bonus, BonusConfig
from rlzoo.unroll import Metrics, Obs, Unroll


@settings
class RNDConfig(BonusConfig):
    newest_frame: Fixed[bool] = True  # whether the networks see only the newest of a stack of frames
    # The filters, kernel size and stride of each convolution, in both the target and the predictor.
    convs: Fixed[list[Conv]] = field(default_factory=lambda: [(32, 8, 4), (64, 4, 2), (64, 3, 1)])
    pad_images: Fixed[bool] = True  # whether images are padded, as `network.pad_images` does for the policy
    padded: Fixed[bool] = False  # whether each convolution pads its input, as TensorFlow's "same" does
    # The widths of both networks' layers for observations that are not images.
    vector_layers: Fixed[list[Count]] = field(default_factory=lambda: [64, 64])
    # The widths of the dense layers that only the predictor has.
    predictor_layers: Fixed[Annotated[list[Count], Field(min_length=1)]] = field(default_factory=lambda: [64])
    outputs: Fixed[Count] = 64  # the width of the embedding
    # The predictor's training, by an optimiser like the policy's:
    lr: Positive | None = None  # the predictor's learning rate; null takes the policy's
    epochs: Count = 4  # the passes that the predictor makes over each fresh unroll
    minibatches: Count = 4  # the gradient steps in each of the predictor's epochs
    share: Annotated[float, Field(gt=0, le=1)] = 0.25  # the fraction of the fresh steps that each epoch takes


class Embedding(nn.Module):
    """The shape of both the target and the predictor."""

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
    config: RNDConfig

    def __init__(self, config: RNDConfig, *, policy: Acting, optimizer: Optimizer, **shared: Any) -> None:
        super().__init__(config, policy=policy, optimizer=optimizer, **shared)
        self.stacks = [name for name, space in self.entries.items() if config.newest_frame and _is_stack(space)]
        inputs = self.entries | {name: _one_frame_of(self.entries[name]) for name in self.stacks}
        self.target = Embedding(config, inputs, hidden=[])
        self.predictor = Embedding(config, inputs, hidden=config.predictor_layers)
        for of_target, of_predictor in zip(self.target.encoder.entries, self.predictor.encoder.entries, strict=True):
            if standardizer := getattr(of_predictor, "standardizer", None):  # both see the same normalised input
                of_target.standardizer = standardizer
        self.target.requires_grad_(False)
        self.dtype = policy.trunk_dtype
        if self.dtype == torch.float64:
            self.double()
        self.to(policy.device)
        self.optimizer = optimizer.sibling("predictor", self.predictor.parameters(), config.lr)
        self.summaries = [module for module in policy.modules() if isinstance(module, PredictorSummary)]
        self._update_summaries()

    @classmethod
    def policy_needs(cls, config: RNDConfig) -> dict[str, Any]:
        return super().policy_needs(config) | {"predictor_shape": (config.outputs, config.predictor_layers[-1])}

    def novelty(self, unroll: Unroll, *, fresh: bool) -> Tensor:
        frames = self._with_own_inputs(unroll)
        if fresh:
            # First, so that one pass of the target serves the rewards and every epoch of training.
            self.predictor.encoder.fit({name: x[None] for name, x in _reached(frames).items()})
            if unroll.warm_up:
                return torch.zeros_like(unroll.reward)
        target_and_error = self.optimizer.shards.map(self._target_and_error, frames)
        if fresh:  # for `learn`
            self._fresh_obs = _reached(frames)
            self._fresh_targets = target_and_error[..., :-1].flatten(0, 1)
        return target_and_error[..., -1]

    def _with_own_inputs(self, unroll: Unroll) -> Unroll:
        """Return the unroll with only the entries and frames that the two networks see."""
        obs = {name: unroll.obs[name] for name in self.entries}
        for name in self.stacks:
            obs[name] = obs[name][:, :, -1:].contiguous()
        return replace(unroll, obs=obs)

    def _target_and_error(self, part: Unroll) -> Tensor:
        """Return [T, B, outputs + 1]: the target's embedding, and then the predictor's error."""
        obs = _reached(part)
        target = self.target(obs, self.dtype)
        error = (self.predictor(obs, self.dtype) - target).square().mean(1, keepdim=True)
        return torch.cat([target, error], 1).unflatten(0, part.reward.shape)

    def learn(self, unroll: Unroll) -> Metrics:
        """Train on the fresh unroll alone. Replay would make rewarded places look stale, and drive the policy off."""
        config = self.config
        count = math.ceil(config.share * unroll.steps)
        bind = StaticLoss if type(self) is RND else partial  # a subclass's loss may read Python values that change
        losses = []
        for _ in range(config.epochs):
            chosen = torch.randperm(unroll.steps)[:count]
            for index in chosen.tensor_split(min(config.minibatches, count)):
                loss = bind(self._loss, self._fresh_obs, self._fresh_targets)
                losses.append(self.optimizer.step(loss, index)["loss"])
        self._update_summaries()
        return super().learn(unroll) | {"predictor_loss": torch.stack(losses).mean()}

    def _loss(self, obs: Obs, target: Tensor, index: Tensor) -> Metrics:
        index = index.to(target.device, non_blocking=True)
        predicted = self.predictor({name: x.index_select(0, index) for name, x in obs.items()}, self.dtype)
        return {"loss": (predicted - target.index_select(0, index)).square().mean()}

    @torch.no_grad()
    def _update_summaries(self) -> None:
        """Copy the predictor's last layer into a policy that takes it as an input."""
        for summary in self.summaries:
            summary.weight.copy_(self.predictor.last.weight)
            summary.bias.copy_(self.predictor.last.bias)


def _reached(unroll: Unroll) -> Obs:
    """Return observations 1 to T, as one batch of [T * B, ...]."""
    return {name: x[1:].flatten(0, 1) for name, x in unroll.obs.items()}


def _one_frame_of(stack: Space) -> spaces.Box:
    return spaces.Box(0, 255, (1, *shape_of(stack)[1:]), np.uint8)


def _is_stack(space: Space) -> bool:
    """Return whether the first axis of a uint8 image counts frames. Three channels are taken for colours."""
    layout = image_layout(space) or ""
    has_frames_first = layout.startswith("S") or (layout == "CHW" and shape_of(space)[0] != 3)
    return space.dtype == np.uint8 and has_frames_first
