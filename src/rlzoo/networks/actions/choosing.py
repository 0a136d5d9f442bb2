"""Which distribution an action space gets."""

from gymnasium import Space, spaces

from rlzoo.errors import ConfigError
from rlzoo.networks.actions.base import Actions
from rlzoo.networks.actions.composite import Composite
from rlzoo.networks.actions.continuous import Beta, Gaussian
from rlzoo.networks.actions.discrete import Bernoulli, Categorical
from rlzoo.networks.config import NetworkConfig
from rlzoo.spaces import bounds, choice_counts, has_continuous_part
from rlzoo.spaces.actions import COMPOSITE, children, is_continuous


def actions_for(space: Space, config: NetworkConfig | None = None, *, rescale: bool = False) -> Actions:
    """Return the distribution for a space. `config` and `rescale` apply to each of its continuous parts."""
    actions = _build(space, config or NetworkConfig(), rescale)
    if rescale and not has_continuous_part(space):
        raise ConfigError(f"preprocess.rescale_action needs continuous actions, not {space}.")
    return actions


def _build(space: Space, config: NetworkConfig, rescale: bool) -> Actions:
    if isinstance(space, COMPOSITE) and len(space):
        return Composite(space, [_build(child, config, rescale) for child in children(space).values()])
    if isinstance(space, spaces.Box) and is_continuous(space):
        return Beta(space) if config.continuous == "beta" else Gaussian(space, config, rescale)
    if isinstance(space, spaces.MultiBinary):
        return Bernoulli(space)
    counts = choice_counts(space)
    if counts is None:
        raise ConfigError(
            f"Unsupported action space {space}. "
            "rlzoo takes Discrete, MultiDiscrete, MultiBinary and Box, and any Dict or Tuple of them that is not empty."
        )
    lowest, _ = bounds(space)
    return Categorical(space, counts, lowest)
