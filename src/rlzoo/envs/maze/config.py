"""The settings that make every variant of the maze."""

from dataclasses import field
from typing import Annotated, Literal

from pydantic import Field

from rlzoo.envs.files import anchored
from rlzoo.envs.maze.files import LONGEST_SIDE
from rlzoo.schema import Count, Fixed, Fraction, Whole, settings

Edit = Literal["wall", "floor", "goal", "agent"]
_USUAL_EDITS: list[Edit] = ["wall", "wall", "wall", "floor", "goal"]


@settings
class MazeConfig:
    size: Fixed[Annotated[int, Field(ge=4, le=LONGEST_SIDE)]] = 15  # the side of a random maze, with its border
    # The wall budget: a design has so many steps that place walls, and a random maze half as many walls.
    walls: Fixed[Whole] = 60
    variable_walls: bool = True  # let the number of walls vary from 0 up to the budget
    goal_first: bool = False  # design the goal and the agent before the walls, not after
    goal_noise: Fraction = 0.0  # the chance that a designed goal goes to a random cell
    # Each edit is one of these, drawn evenly. With more walls than floors, children come to be harder than parents.
    edits: Annotated[list[Edit], Field(min_length=1)] = field(default_factory=lambda: [*_USUAL_EDITS])
    mazes: Fixed[list[str]] = field(default_factory=list)  # named mazes or text files, to play in place of random ones
    max_episode_steps: Count | None = None  # the time limit; null is 250, or the limit of the chosen `mazes`
    occlusion: bool | None = None  # whether walls hide what is behind them; null leaves it to each named maze
    full_grid: Fixed[bool] = False  # add the whole maze to the observation, as `grid`

    def __post_init__(self) -> None:
        room = (self.size - 2) ** 2 - 2  # within the border, less the goal and the agent
        if not self.mazes and self.walls > room:
            raise ValueError(f"walls={self.walls} is more than the {room} that fit a maze of size {self.size}")
        self.mazes = anchored(self.mazes)
