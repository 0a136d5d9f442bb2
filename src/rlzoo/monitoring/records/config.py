"""The settings under `log.records`."""

from typing import Annotated, Literal

from pydantic import Field

from rlzoo.schema import Count, Fraction, Positive, settings


@settings
class RecordsConfig:
    episodes: Literal["none", "best", "all", "random"] = "none"  # which to record; best is each new highest return
    probability: Fraction = 0.002  # the chance that an episode is recorded, with `episodes=random`
    table: bool = True  # write a table with a row for each step
    info: bool = True  # put the environment's info in the table of steps
    images: bool = False  # write a PNG for each step
    gif: bool = True  # write a GIF with a frame for each step
    zip_gif: bool = False  # write the GIF inside a zip file
    seconds_per_frame: Annotated[float, Field(ge=0.02, le=600)] = 0.1  # how long the GIF shows each step
    render: bool = False  # add the environment's own picture or text. Only the first environment is then recorded
    keep: Count | None = 100  # how many of the newest records to keep; null keeps all
    max_steps: Count = 5000  # the most steps in a record. A longer episode loses its start
    max_megabytes: Positive = 1000.0  # memory for episodes in progress. One that outgrows its part loses its start

    def __post_init__(self) -> None:
        if self.zip_gif and not self.gif:
            raise ValueError("zip_gif=true needs gif=true")
        if self.render and not (self.gif or self.images):
            raise ValueError("render=true needs gif=true or images=true")

    @property
    def on(self) -> bool:
        return self.episodes != "none"
