"""What an agent knows of the run that it comes from."""

from dataclasses import dataclass
from typing import Any

from rlzoo.config.objects import Objects


@dataclass(frozen=True)
class Origin:
    config: dict[str, Any]  # resolved, with `trust` as the user gave it
    objects: Objects
    steps: int
    learner_state: dict[str, Any]  # the states of the transforms, and of the models that only learning needs
