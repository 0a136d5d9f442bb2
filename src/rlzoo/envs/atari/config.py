"""Which game is played, and how its frames become observations."""

from dataclasses import field
from typing import Annotated, Literal

import numpy as np
from gymnasium.spaces import Box
from pydantic import Field

from rlzoo.envs.games import atari_games
from rlzoo.errors import unknown
from rlzoo.registry import register
from rlzoo.schema import Count, Fixed, Fraction, Whole, settings

FRAMES_PER_SECOND = 60
RAM_BYTES = 128
ROOM_ADDRESS = {"montezuma_revenge": 3}


@settings
class AtariConfig:
    game: Fixed[str]  # the name of the game's ROM, which env=GAME sets
    sticky_actions: Fraction = 0.0  # the chance that a frame repeats the last action in place of the new one
    full_action_space: bool = False  # offer all 18 actions, not only those that the game uses
    mode: Fixed[Whole | None] = None  # the cartridge's variant of the game; null is its usual one
    difficulty: Fixed[Whole | None] = None  # the position of the console's difficulty switches; null is the usual one
    max_frames: Annotated[int, Field(ge=1, lt=2**31)] = 108_000  # the time limit, in emulator frames
    # `rooms` counts the rooms visited in Montezuma's Revenge, for episodes.csv.
    info_keys: Fixed[list[Literal["rooms"]]] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.game not in atari_games():
            raise unknown("game", self.game, atari_games())
        if self.info_keys and self.game not in ROOM_ADDRESS:
            raise ValueError(f"rooms can be counted only in {', '.join(ROOM_ADDRESS)}")


@register("preprocess", "atari")
@settings
class AtariFrames:
    """Frame skip, grey frames, stacking and lives.

    These conventions are in use:

    - `ale`, that of the native vector environment. A game starts with 0 to noop_max - 1 idle frames and one frame
      of FIRE. Stacks start black, and run on through a lost life.
    - `deepmind`, that of the usual wrappers, on single emulators. A game starts with 1 to noop_max idle frames, and
      a new life with one idle step. Both are followed by a step each of actions 1 and 2, and fill the stack with
      their first frame. Frames turn grey after pooling.
    - `a3c`, that of mrahtz/ocd-a3c, on single emulators. A game starts with 0 to noop_max idle frames and one more,
      and its stack is filled by idle steps. Frames turn grey after pooling, and are resized bilinearly.
    - `a3c_pong` is the same but for its frames: the court alone, halved, in black and white, 84 by 84.
    """

    # How games and lives start, and how frames are made.
    convention: Literal["ale", "deepmind", "a3c", "a3c_pong"] = "ale"
    ram: Fixed[bool] = False  # observe the console's memory, as [128, 1, stack], in place of its screen
    frame_skip: Count = 4  # how many emulator frames each step lasts
    max_pool: bool = True  # take the brighter of the last two frames at each pixel, since sprites flicker
    size: Fixed[tuple[Count, Count]] = (84, 84)  # the height and width of a frame
    grayscale: bool = True  # make frames grey, not RGB
    stack: Fixed[Count] = 4  # how many frames an observation holds
    noop_max: Whole = 30  # bounds the random number of idle frames at a game's start
    fire: bool = True  # press FIRE at the start, in games that have it
    # A lost life ends the episode for learning; the game goes on, and its whole score is reported.
    life_ends_episode: bool = True
    # Draw its number on each frame, to check skipping and pooling; it needs the slower single emulators.
    number_frames: bool = False

    def __post_init__(self) -> None:
        if self.convention == "a3c_pong" and (self.size != (84, 84) or not self.grayscale):
            raise ValueError("a3c_pong makes grey frames of 84 by 84")

    @property
    def space(self) -> Box:
        if self.ram:
            return Box(0, 255, (RAM_BYTES, 1, self.stack), np.uint8)
        channels = () if self.grayscale else (3,)
        return Box(0, 255, (self.stack, *self.size, *channels), np.uint8)
