"""What actors note for episode records, beyond what is learnt from."""

import io
import numbers
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from PIL import Image

from rlzoo.environment import Envs, Step
from rlzoo.unroll import Episode, Trace

INFO_KEYS, INFO_CHARACTERS = 64, 500  # the most that is kept of a step's info, and of each text in it
PICTURE_SIDE = 400  # pixels, at most


@dataclass(frozen=True)
class Tracing:
    """A request for a `Trace` of each column."""

    info: bool
    pictures: bool  # of slot 0, which is the one that environments draw


class Tracer:
    """Follows an actor through one unroll."""

    def __init__(self, wanted: Tracing, envs: Envs, slots: range, clock: int) -> None:
        self.wanted, self.envs, self.env_indices = wanted, envs, slots
        self.traces = [Trace(slot, clock) for slot in slots]

    def step(self, actions: np.ndarray) -> Step:
        """Step the environments, noting how they looked before it and what they said of it."""
        if self.wanted.pictures and self.env_indices.start == 0:
            picture, file = Image.fromarray(self.envs.render()), io.BytesIO()
            picture.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
            picture.save(file, "PNG", compress_level=1)
            self.traces[0].pictures.append(file.getvalue())
        step = self.envs.step(actions)
        if self.wanted.info:
            infos = step.whole_info or step.info or {}
            for column, trace in enumerate(self.traces):
                items = islice(infos.get(column, {}).items(), INFO_KEYS)
                trace.infos.append({str(key): _plain(value) for key, value in items})
        return step

    def finish(self, episodes: list[Episode]) -> list[Trace]:
        for episode in episodes:
            self.traces[episode.env_index - self.env_indices.start].episodes.append(episode)
        return self.traces


def _plain(value: Any) -> float | str:
    """Return a number or text, which the environment cannot change later and which any process can read."""
    if isinstance(value, numbers.Integral | np.bool_):
        return int(value)
    return float(value) if isinstance(value, numbers.Real) else str(value)[:INFO_CHARACTERS]
