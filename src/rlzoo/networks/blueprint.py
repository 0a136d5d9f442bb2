"""What a run's config and environment say of its policy, for an algorithm to build it from."""

from dataclasses import dataclass
from typing import Any, TypeVar

from gymnasium import Space

from rlzoo.errors import ConfigError
from rlzoo.networks.acting import Acting
from rlzoo.networks.config import NetworkConfig
from rlzoo.networks.policy import Policy
from rlzoo.spaces import Spaces

Kind = TypeVar("Kind", bound=Acting)


@dataclass(frozen=True)
class Blueprint:
    network: type[Acting]  # the class that the `network` group chose
    config: NetworkConfig
    obs_spaces: Spaces
    action_space: Space
    options: dict[str, Any]  # the keyword arguments of `Acting`, from the preprocessing and the bonus

    def build(self, kind: type[Kind], **more: Any) -> Kind:
        """Return a policy of the class that an algorithm needs, or of the user's subclass of it."""
        if issubclass(self.network, kind):
            kind = self.network
        elif self.network is not Policy:  # which is the default, and so says nothing
            raise ConfigError(
                f"This algorithm needs a {kind.__name__}, and the network {self.network.__name__} is not."
            )
        if not issubclass(kind, Policy) and (self.config.separate or self.config.critic_keys):
            raise ConfigError(f"network.separate and network.critic_keys shape a critic, and {kind.__name__} has none.")
        policy = kind(self.config, self.obs_spaces, self.action_space, **self.options, **more)
        if self.config.core != "none" and not policy.state_size:
            raise ConfigError(f"{kind.__name__} has no recurrent core, so it needs network.core=none.")
        return policy
