"""The `preprocess` entries that live inside the policy, so that a loaded agent carries them along."""

from dataclasses import replace

from rlzoo.registry import register
from rlzoo.schema import Positive, settings
from rlzoo.spaces import Spaces, matching


@register("preprocess", "normalize_obs")
@settings
class NormalizeObs:
    """Standardise each element of the observation by its running mean and deviation."""

    keys: list[str] | None = None  # the entries to act on; null for every Box
    clip: Positive = 5.0  # the bound on a standardised element, in deviations
    epsilon: Positive = 1e-8  # what is added to the variance
    pixel_epsilon: Positive = 1.0  # what is added to a uint8 pixel's variance, since many pixels never change

    def within(self, some: Spaces, entries: Spaces) -> "NormalizeObs":
        """Return the settings for some of the entries."""
        return replace(self, keys=[name for name in matching(entries, self.keys) if name in some])


@register("preprocess", "rescale_action")
@settings
class RescaleAction:
    """Map the policy's range of -1 to 1 onto the bounds of continuous actions."""
