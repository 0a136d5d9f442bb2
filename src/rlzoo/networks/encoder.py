"""From the entries of an observation to one feature vector."""

import math

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor, nn

from rlzoo.errors import ConfigError
from rlzoo.networks.config import NetworkConfig
from rlzoo.networks.images import ImageEncoder, layout_for
from rlzoo.networks.layers import MLP, Dense, cast, hidden_weight
from rlzoo.networks.moments import Standardizer
from rlzoo.networks.preprocess import NormalizeObs
from rlzoo.networks.summary import PredictorSummary
from rlzoo.spaces import Spaces, matching, require_supported, shape_of
from rlzoo.unroll import Obs


class Numbers(nn.Module):
    """An entry whose elements are read as they are."""

    def __init__(self, space: Space, normalize: NormalizeObs | None) -> None:
        super().__init__()
        self.size = math.prod(shape_of(space))
        self.standardizer = None
        if normalize and isinstance(space, spaces.Box):
            self.standardizer = Standardizer([self.size], epsilon=normalize.epsilon, clip=normalize.clip)

    def forward(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        x = x if x.ndim == 2 else x.reshape(-1, self.size)
        standardizer = self.standardizer
        return cast(standardizer.forward(x) if standardizer else x, dtype)

    def fit(self, x: Tensor) -> None:
        if self.standardizer:
            self.standardizer.fit(x.reshape(-1, self.size))


class OneHot(nn.Module):
    """An entry whose elements are categories."""

    offsets: Tensor

    def __init__(self, space: spaces.Discrete | spaces.MultiDiscrete, config: NetworkConfig) -> None:
        super().__init__()
        counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).astype(np.int64)
        self.categories = int(counts.sum())
        self.size = config.embedding or self.categories
        self.embedding = Dense(hidden_weight(self.size, self.categories, config.init)) if config.embedding else None
        self.register_buffer(
            "offsets", torch.tensor(counts.cumsum() - counts - np.ravel(space.start)), persistent=False
        )

    def forward(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        index = x.reshape(len(x), len(self.offsets)).long() + self.offsets
        one_hot = x.new_zeros(len(x), self.categories, dtype=dtype).scatter_(1, index, 1)
        return self.embedding.forward(one_hot) if self.embedding else one_hot

    def fit(self, x: Tensor) -> None:
        pass


class Encoder(nn.Module):
    """[B, ...] entries to [B, size]: convolutions for each image, and dense layers on the rest together."""

    def __init__(
        self,
        config: NetworkConfig,
        entries: Spaces,
        normalize: NormalizeObs | None = None,
        predictor_shape: tuple[int, int] | None = None,
    ) -> None:
        super().__init__()
        normalized = matching(entries, normalize.keys) if normalize else []
        self.images: dict[str, ImageEncoder] = {}
        self.vectors: dict[str, Numbers | OneHot] = {}
        for name, space in entries.items():
            require_supported(name, space)
            wanted = normalize if name in normalized else None
            if layout_for(config, space):
                self.images[name] = ImageEncoder(config, space, wanted)
            elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
                self.vectors[name] = OneHot(space, config)
            else:
                self.vectors[name] = Numbers(space, wanted)
        # A list, since an entry's name may hold characters that a module's may not.
        self.entries = nn.ModuleList([*self.images.values(), *self.vectors.values()])
        inputs = sum(entry.size for entry in self.vectors.values())
        self.dense = MLP(inputs, config.vector_layers if inputs else [], config.activation, config.init)
        if config.padded_trunk and not (self.images or config.vector_layers):  # its dense block is built all the same
            self.dense = MLP(
                inputs, config.image_layers, config.image_layer_activation or config.activation, config.init
            )
        self.summary = None
        if config.predictor_summary:
            if not predictor_shape:
                raise ConfigError("network.predictor_summary shows RND's predictor, so it needs intrinsic=rnd.")
            self.summary = PredictorSummary(config.predictor_summary, predictor_shape, config.init)
        size = self.dense.size + sum(image.size for image in self.images.values()) + getattr(self.summary, "size", 0)
        self.joint = MLP(size, config.joint_layers, config.activation, config.init)
        self.size = self.joint.size
        self.joins = bool(config.joint_layers)

    def forward(self, obs: Obs, dtype: torch.dtype) -> Tensor:
        features = [entry.forward(obs[name], dtype) for name, entry in self.images.items()]
        if self.vectors:
            vectors = [entry.forward(obs[name], dtype) for name, entry in self.vectors.items()]
            features.append(self.dense.forward(_join(vectors)))
        if self.summary:
            features.append(self.summary.forward(len(features[0]), dtype))
        return self.joint.forward(_join(features)) if self.joins else _join(features)

    @torch.no_grad()
    def fit(self, obs: Obs) -> None:
        """Update the normalisers from [T, B, ...] observations."""
        for name, entry in (*self.images.items(), *self.vectors.items()):
            entry.fit(obs[name])


def _join(features: list[Tensor]) -> Tensor:
    return features[0] if len(features) == 1 else torch.cat(features, 1)
