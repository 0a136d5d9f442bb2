"""The settings of one buffer: its storage, its insertion rule and its sampling rule."""

from typing import Annotated, Literal

from pydantic import Field

from rlzoo.schema import Count, Fixed, Fraction, NonNegative, Positive, Whole, settings


@settings
class BufferConfig:
    capacity: Fixed[Count] = 100_000  # in steps; with classes, for each
    min_steps: Whole = 0  # stored before it is drawn from
    compression: Fixed[Annotated[int, Field(ge=0, le=16)] | None] = 0  # LZ4's level: 0 is fast, null is off
    share: Fraction = 0.5  # of each batch that it supplies, beside fresh columns
    # Or in batches of its own: the mean of a Poisson count of columns, for each fresh one.
    poisson_mean: NonNegative = 0.0
    start_step: Whole = 0  # before which it makes no such batches
    # POER's: cut columns where episodes end, and keep apart the segments that were rewarded, those that led to a
    # reward and, with `all`, the rest. A draw takes each class alike.
    classes: Fixed[Literal["none", "all", "rewarding"]] = "none"
    insertion: Fixed[Literal["oldest", "elite", "priority"]] = "oldest"  # which column a full buffer gives up
    sampling: Fixed[Literal["uniform", "elite", "attentive", "proportional"]] = "uniform"  # which columns are replayed

    # For priorities. `reward` is the sum of the bonus, or of the raw rewards if there is none.
    priority: Fixed[Literal["reward", "value_error"]] = "value_error"
    alpha: NonNegative = 0.5  # a column's weight is its priority to this power
    drop_probability: Fraction = 1.0  # that the lowest priority goes, and not the oldest

    # For elite and attentive rules:
    distance: Literal["norm", "cosine", "kl"] = "norm"  # between features; kl is between their softmaxes
    p: Annotated[float, Field(ge=1)] = 2.0  # of the norm
    feature_size: Fixed[Count | None] = 64  # of a fixed random projection; null keeps the network's own features
    eviction_candidates: Count = 20  # random columns, of which the most drifted goes
    oversampling: Annotated[float, Field(ge=1)] = 3.0  # candidates for each column drawn
    anneal_draws: Positive | None = None  # over which that falls to 1; null keeps it
    # Which candidates are kept.
    strategy: Literal["nearest", "nearest_of_groups", "least_used", "least_used_of_groups"] = "least_used"

    def __post_init__(self) -> None:
        if not (self.share or self.poisson_mean):
            raise ValueError("share and poisson_mean are both 0, so nothing would be replayed. Use replay=none")

    @property
    def keeps_features(self) -> bool:
        return "elite" in (self.insertion, self.sampling)

    @property
    def keeps_priorities(self) -> bool:
        return self.insertion == "priority" or self.sampling == "proportional"
