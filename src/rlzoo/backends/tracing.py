"""What actors note for episode records, beyond what is learnt from."""

import io
import numbers
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from rlzoo.environment import EnvActions, Envs, Step
from rlzoo.unroll import Episode, Trace

MAX_INFO_KEYS = 64  # kept of a step's info
MAX_INFO_CHARACTERS = 500  # kept of each text in it
MAX_PICTURE_SIDE = 400  # pixels


@dataclass(frozen=True)
class Tracing:
    """A request for a `Trace` of each trajectory."""

    info: bool  # whether to note each step's info
    pictures: bool  # whether to draw environment 0, the only one that can be drawn, before each step


class Tracer:
    """Follows an actor through one unroll."""

    def __init__(self, wanted: Tracing, envs: Envs, env_indices: range, clock: int) -> None:
        self.wanted = wanted
        self.envs = envs
        self.env_indices = env_indices
        self.traces = [Trace(env_index, clock) for env_index in env_indices]

    def step(self, actions: EnvActions) -> Step:
        """Step the environments, noting how they looked before it and what they said of it."""
        if self.wanted.pictures and self.env_indices.start == 0:
            self.traces[0].pictures.append(_as_png(self.envs.render()))
        step = self.envs.step(actions)
        if self.wanted.info:
            infos = step.whole_info or step.info or {}
            for row, trace in enumerate(self.traces):
                items = islice(infos.get(row, {}).items(), MAX_INFO_KEYS)
                trace.infos.append({str(key): _plain(value) for key, value in items})
        return step

    def finish(self, episodes: list[Episode]) -> list[Trace]:
        for episode in episodes:
            self.traces[episode.env_index - self.env_indices.start].episodes.append(episode)
        return self.traces


def _as_png(pixels: np.ndarray) -> bytes:
    from PIL import Image  # here, since few actors draw and all should start quickly

    picture = Image.fromarray(pixels)
    picture.thumbnail((MAX_PICTURE_SIDE, MAX_PICTURE_SIDE))
    file = io.BytesIO()
    picture.save(file, "PNG", compress_level=1)
    return file.getvalue()


def _plain(value: Any) -> float | str:
    """Return a number or text, which the environment cannot change later and which any process can read."""
    if isinstance(value, numbers.Integral | np.bool_):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    return str(value)[:MAX_INFO_CHARACTERS]
