"""The settings of the tracks, of their teacher, of the rewards and of the frames."""

from dataclasses import field
from typing import Annotated, Literal

from pydantic import Field

from rlzoo.envs.files import anchored
from rlzoo.schema import Count, Fixed, Positive, settings

Radius = Annotated[float, Field(ge=0.1, le=2)]


@settings
class RacingConfig:
    control_points: Fixed[Annotated[int, Field(ge=3, le=50)]] = 12  # how many control points a Bézier track has
    # `polar`, named circuits or files, to race on in place of Bézier tracks.
    tracks: Fixed[list[str]] = field(default_factory=list)
    # The range of the radii of a polar track's checkpoints, as fractions of 150.
    polar_radii: tuple[Radius, Radius] = (1 / 3, 1.0)
    # The length that circuits are scaled to; the road is 13 wide.
    lap_length: Annotated[float, Field(ge=100, le=20_000)] = 1500.0
    # The time limit in frames; null is 1,000, or on circuits one for each unit of `lap_length`.
    max_frames: Count | None = None

    # The teacher's actions: a cell of the sketch (categorical), or x, y and a chance of skipping (beta).
    teacher: Literal["categorical", "beta"] = "categorical"
    snap: bool = True  # move the Beta teacher's points to the sketch's cells
    skip: bool = False  # let the teacher leave points out, once it has placed four
    choose_start: bool = False  # give the teacher a step to say where the car starts

    # Cut the track into so many stretches, and give a reward only on reaching the level's own.
    goal_bins: Fixed[Annotated[int, Field(ge=2, le=100)] | None] = None
    # In training and without goals, add a bonus at the end and a cost on grass, and end a race that is stuck.
    shaping: bool = True
    grass_above: Positive = 175.0  # the mean green of a frame that counts as on grass; grass alone gives about 184
    clip_frame_reward: Positive | None = None  # the bound on each frame's reward, for learning only

    repeat: Annotated[int, Field(ge=1, le=100)] = 8  # how many frames each action is held for
    stack: Annotated[int, Field(ge=1, le=32)] = 4  # how many of the latest drawn frames an observation holds
    grayscale: bool = True  # make frames grey, not RGB
    crop: bool = False  # crop frames to 84 by 84, without the dashboard
    camera: Literal["hull", "velocity"] = "hull"  # whether the car's hull or its velocity points up in the view

    def __post_init__(self) -> None:
        if self.polar_radii[0] > self.polar_radii[1]:
            raise ValueError(f"polar_radii={list(self.polar_radii)} must go from the least to the greatest")
        if not self.snap and self.teacher != "beta":
            raise ValueError("snap=false needs teacher=beta, as the categorical teacher can only name cells")
        self.tracks = anchored(self.tracks)
