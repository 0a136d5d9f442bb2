"""The settings under `log.records`."""

from typing import Annotated, Literal

from pydantic import Field

from rlzoo.schema import Count, Fraction, Positive, settings


@settings
class RecordsConfig:
    episodes: Literal["none", "best", "all", "random"] = "none"  # best is each new highest return
    probability: Fraction = 0.002  # of each episode, with `random`
    table: bool = True  # a row for each step
    info: bool = True  # the environment's info in that table
    images: bool = False  # a PNG for each step
    gif: bool = True  # a frame for each step
    zip_gif: bool = False  # write a zip of it in its place
    seconds_per_frame: Annotated[float, Field(ge=0.02, le=600)] = 0.1  # of the GIF
    render: bool = False  # add the environment's own picture or text. Only the first environment is then recorded.
    keep: Count | None = 100  # the newest so many records; null keeps all
    max_steps: Count = 5000  # a longer episode loses its start
    max_megabytes: Positive = 1000.0  # for the episodes in progress, in equal shares; those that outgrow theirs do too

    def __post_init__(self) -> None:
        if self.zip_gif and not self.gif:
            raise ValueError("zip_gif=true needs gif=true")
        if self.render and not (self.gif or self.images):
            raise ValueError("render=true needs gif=true or images=true")

    @property
    def on(self) -> bool:
        return self.episodes != "none"
