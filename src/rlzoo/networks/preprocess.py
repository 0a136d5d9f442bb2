"""The `preprocess` entries that live inside the policy, so that a loaded agent carries them along."""

from rlzoo.registry import register
from rlzoo.schema import Positive, settings


@register("preprocess", "normalize_obs")
@settings
class NormalizeObs:
    """Standardise each element of the observation by its running mean and deviation."""

    keys: list[str] | None = None  # the entries to act on; null for every Box
    clip: Positive = 5.0  # in deviations
    epsilon: Positive = 1e-8  # added to the variance
    pixel_epsilon: Positive = 1.0  # the same for uint8 images, on their 0 to 255 scale: many pixels never change


@register("preprocess", "rescale_action")
@settings
class RescaleAction:
    """Map the policy's range of -1 to 1 onto the bounds of continuous actions."""
