"""The settings of the tracks, of their teacher, of the rewards and of the frames."""

from dataclasses import field
from typing import Annotated, Literal

from pydantic import Field

from rlzoo.envs.files import anchored
from rlzoo.schema import Count, Fixed, Positive, settings

Radius = Annotated[float, Field(ge=0.1, le=2)]


@settings
class RacingConfig:
    control_points: Fixed[Annotated[int, Field(ge=3, le=50)]] = 12  # of a Bézier track
    tracks: Fixed[list[str]] = field(default_factory=list)  # `polar`, named circuits or files; none: Bézier tracks
    polar_radii: tuple[Radius, Radius] = (1 / 3, 1.0)  # of a polar track's checkpoints, as shares of 150
    lap_length: Annotated[float, Field(ge=100, le=20_000)] = 1500.0  # that circuits are scaled to; the road is 13 wide
    max_frames: Count | None = None  # the time limit; null: 1,000, or one for each unit of `lap_length` on circuits

    teacher: Literal["categorical", "beta"] = "categorical"  # its actions: a cell of the sketch, or x, y and a skip
    snap: bool = True  # move the Beta teacher's points to the sketch's cells
    skip: bool = False  # let the teacher leave points out, once it has placed four
    choose_start: bool = False  # give the teacher a step to say where the car starts

    goal_bins: Fixed[Annotated[int, Field(ge=2, le=100)] | None] = None  # pay only on reaching one of so many stretches
    shaping: bool = True  # in training and without goals: a bonus at the end, a cost on grass, an end when stuck
    grass_above: Positive = 175.0  # the mean green of a frame that counts as on grass; grass alone gives about 184
    clip_frame_reward: Positive | None = None  # for learning

    repeat: Annotated[int, Field(ge=1, le=100)] = 8  # frames for each action
    stack: Annotated[int, Field(ge=1, le=32)] = 4  # the latest so many frames that were drawn
    grayscale: bool = True  # otherwise RGB
    crop: bool = False  # to 84 by 84, without the dashboard
    camera: Literal["hull", "velocity"] = "hull"  # which of them points up

    def __post_init__(self) -> None:
        if self.polar_radii[0] > self.polar_radii[1]:
            raise ValueError(f"polar_radii={list(self.polar_radii)} must go from the least to the greatest")
        if not self.snap and self.teacher != "beta":
            raise ValueError("snap=false needs teacher=beta, as the categorical teacher can only name cells")
        self.tracks = anchored(self.tracks)
