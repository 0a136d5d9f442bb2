"""The settings of one buffer: its storage, its insertion rule and its sampling rule."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationInfo

from rlzoo import registry
from rlzoo.schema import Count, Fixed, Fraction, NonNegative, Positive, Whole, settings


def _registered(name: Any, setting: ValidationInfo) -> str:
    registry.lookup(str(setting.field_name), str(name))
    return str(name)


# Any registered name will do. The built-in ones are spelt out for editors and for the reference.
InsertionName = Annotated[Literal["oldest", "elite", "priority"] | str, BeforeValidator(_registered)]
SamplingName = Annotated[Literal["uniform", "elite", "attentive", "proportional"] | str, BeforeValidator(_registered)]


@settings
class BufferConfig:
    capacity: Fixed[Count] = 100_000  # the steps that the buffer holds; with `classes`, that each class holds
    min_steps: Whole = 0  # the steps that must be stored before any are replayed
    # The level of LZ4 compression for stored steps: 0 is the fastest, and null is none.
    compression: Fixed[Annotated[int, Field(ge=0, le=16)] | None] = 0
    share: Fraction = 0.5  # the fraction of each batch that the buffer supplies, beside fresh trajectories
    # The mean of a Poisson count of trajectories that are replayed for each fresh one, in batches of their own.
    poisson_mean: NonNegative = 0.0
    start_step: Whole = 0  # the step before which `poisson_mean` makes no batches
    # POER's classes: cut trajectories where episodes end, and keep apart the segments that were rewarded, those that
    # led to a reward and, with `all`, the rest. Each class is drawn from equally often.
    classes: Fixed[Literal["none", "all", "rewarding"]] = "none"
    insertion: Fixed[InsertionName] = "oldest"  # the registered rule that says which trajectory a full buffer evicts
    sampling: Fixed[SamplingName] = "uniform"  # the registered rule that says which trajectories are replayed

    # For priorities:
    # What a trajectory's priority is, unless the algorithm gives its own. `reward` is the sum of the bonus, or of the
    # raw rewards if there is none.
    priority: Fixed[Literal["reward", "value_error"]] = "value_error"
    alpha: NonNegative = 0.5  # a trajectory is drawn in proportion to its priority to this power
    drop_probability: Fraction = 1.0  # the probability that the lowest priority is evicted, and not the oldest

    # For elite and attentive rules:
    distance: Literal["norm", "cosine", "kl"] = "norm"  # how features are compared; `kl` compares their softmaxes
    p: Annotated[float, Field(ge=1)] = 2.0  # the order of the norm, for `distance=norm`
    feature_size: Fixed[Count | None] = 64  # the size that features are randomly projected to; null keeps them whole
    eviction_candidates: Count = 20  # how many trajectories are drawn at random, of which the most drifted is evicted
    oversampling: Annotated[float, Field(ge=1)] = 3.0  # how many candidates are ranked for each trajectory replayed
    anneal_draws: Positive | None = None  # the draws over which `oversampling` falls to 1; null keeps it constant
    # Which of the ranked candidates are replayed.
    strategy: Literal["nearest", "nearest_of_groups", "least_used", "least_used_of_groups"] = "least_used"

    def __post_init__(self) -> None:
        if not (self.share or self.poisson_mean):
            raise ValueError("share and poisson_mean are both 0, so nothing would be replayed. Use replay=none")

    @property
    def insertion_rule(self) -> Any:
        return registry.lookup("insertion", self.insertion)

    @property
    def sampling_rule(self) -> Any:
        return registry.lookup("sampling", self.sampling)

    @property
    def keeps_features(self) -> bool:
        return self.insertion_rule.needs_features or self.sampling_rule.needs_features

    @property
    def keeps_priorities(self) -> bool:
        return self.insertion_rule.needs_priorities or self.sampling_rule.needs_priorities

    @property
    def has_added_rule(self) -> bool:
        """Whether a rule is not built in, and so may read any of these settings."""
        return self.insertion in registry.added_parts("insertion") or self.sampling in registry.added_parts("sampling")
