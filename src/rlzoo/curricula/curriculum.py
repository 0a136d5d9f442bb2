"""The interface of a curriculum, which by itself lets one agent play and learn."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple, Protocol

import numpy as np

from rlzoo.backends.collector import Collector
from rlzoo.environment import MakeEnvs
from rlzoo.levels import Plan
from rlzoo.player import AGENT, Player
from rlzoo.progress import Progress
from rlzoo.registry import register
from rlzoo.runtime import distributed
from rlzoo.schema import NoSettings, PartOf, settings
from rlzoo.unroll import Unroll, UnrollStats

log = logging.getLogger(__name__)


@dataclass
class Turn:
    """One rollout, for the trainer to transform, show to `observe`, log, and perhaps learn from."""

    name: str
    player: Player
    unroll: Unroll
    learn: bool = True
    observe: Callable[[Unroll], None] = lambda _: None  # is given the unroll as the learner sees it, before any update
    metrics: dict[str, float] = field(default_factory=dict)
    discarded: Sequence[UnrollStats] = ()  # unrolls played since the last turn, which nobody will learn from


@settings
class Role:
    """How another player's settings differ from the agent's."""

    # Overrides of the agent's `algo` settings.
    algo: Annotated[dict[str, Any], PartOf("algo")] = field(default_factory=dict)
    # Overrides of the agent's `optimizer` settings.
    optimizer: Annotated[dict[str, Any], PartOf("optimizer")] = field(default_factory=dict)


class PlayerFactory(Protocol):
    """Builds the players that a curriculum adds."""

    def student(self, role: Role) -> Player:
        """Return a player with the agent's network and transforms, for the agent's collector."""

    def teacher(self, role: Role, network: dict[str, Any], make_envs: MakeEnvs, steps: int) -> tuple[Player, Collector]:
        """Return a player of other environments, with a collector of its own."""


class Stage(NamedTuple):
    """What a curriculum has to work with."""

    agent: Player
    collector: Collector
    source: Any  # what makes the environments: a `LevelFamily` if they have levels
    progress: Progress
    player_factory: PlayerFactory


@register("curriculum", "none")
class Curriculum:
    """What the `curriculum` group registers."""

    Config: type = NoSettings
    plans_levels = False  # whether it chooses the levels that the environments play

    def __init__(self, config: Any, stage: Stage) -> None:
        self.config = config
        self.collector = stage.collector
        self.progress = stage.progress
        self.players = {AGENT: stage.agent}
        self.students = [AGENT]  # the players of the run's environments
        self.interrupted: set[int] = set()  # the environments that a new actor restarted in the last unroll

    @classmethod
    def needs_whole_episodes(cls, config: Any) -> bool:
        """Return whether every unroll starts new episodes, so that it must be as long as one."""
        return False

    def cycle(self) -> Iterator[Turn]:
        """Yield a cycle's turns. Each has been observed and learnt from by the time that the next is asked for."""
        yield self.play(AGENT)

    def play(self, name: str, plan: Plan | None = None, *, learn: bool = True) -> Turn:
        """Have a student play one unroll, on the plan's levels if there is one."""
        player = self.players[name]
        collector = self.collector
        if plan and plan.restart:
            player.restart()
        collector.publish(player.policy)
        unroll = collector.collect(plan)

        self.interrupted = set().union(*distributed.all_gather(collector.interrupted))
        collector.interrupted = set()
        if self.interrupted:
            player.restart()

        metrics: dict[str, float] = {}
        if not unroll.warm_up:
            metrics["policy_lag"] = float(collector.collected - 1 - int(unroll.version.min()))
        if collector.config.overflow != "block":
            metrics["discarded_unrolls"] = len(collector.discarded)
        return Turn(name, player, unroll, learn, metrics=metrics, discarded=collector.discarded)

    def metrics(self) -> dict[str, float]:
        """Return metrics of the present state, for a row of the log."""
        return {}

    def pictures(self, count: int) -> dict[str, list[np.ndarray]]:
        """Return up to `count` pictures of each kind of level that is being played."""
        return {}

    def tables(self) -> dict[str, np.ndarray]:
        """Return arrays that describe the levels in hand."""
        return {}

    def state_dict(self) -> dict[str, Any]:
        """Return any state besides the players' and the collector's."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if self.collector.episodes_lost:
            log.info("The environments' state could not be saved, so their episodes restart.")
            self.players[AGENT].restart()

    def close(self) -> None:
        for player in self.players.values():
            player.close()
