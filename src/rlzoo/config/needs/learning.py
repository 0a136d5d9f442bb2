"""What the settings of learners, optimisers and backends need."""

from collections.abc import Iterator
from typing import Any

from rlzoo import schema
from rlzoo.algos.acer import ACERConfig
from rlzoo.algos.actor_critic import ActorCriticConfig
from rlzoo.algos.drac import DrACConfig
from rlzoo.algos.ppo import PPOConfig
from rlzoo.algos.vtrace import VTraceConfig
from rlzoo.config.needs.need import Need, built_in_settings, under
from rlzoo.config.run import RunConfig
from rlzoo.optim.elastic import ElasticConfig
from rlzoo.optim.schedule import Schedule

REPLAY = "a replay, such as replay=uniform"


def learning_needs(config: RunConfig) -> Iterator[Need]:
    yield from under("algo", _learner_needs(built_in_settings(config, "algo"), config))
    if optimizer := built_in_settings(config, "optimizer"):
        yield from under("optimizer.schedule", _schedule_needs(optimizer.schedule))
    if isinstance(optimizer, ElasticConfig):
        inner = schema.parse(Schedule, optimizer.inner.get("schedule", {}), "optimizer.inner.schedule.")
        yield from under("optimizer.inner.schedule", _schedule_needs(inner))
    if backend := built_in_settings(config, "backend"):
        yield Need("backend.queue_size", "a backend.overflow other than block", met=backend.overflow != "block")
        yield Need("backend.independent", "backend.max_lag above 0", met=backend.max_lag)


def _learner_needs(algo: Any, config: RunConfig) -> Iterator[Need]:
    replays = config.choice("replay").part.reuses_data
    if isinstance(algo, ActorCriticConfig):
        yield Need("refresh_values critic_on_replay constraint_weight", REPLAY, met=replays)
        yield Need("popart_decay", "algo.popart=true", met=algo.popart)
        yield Need("value_clip_schedule", "a value for algo.value_clip", met=algo.value_clip)
        yield from under("value_clip_schedule", _schedule_needs(algo.value_clip_schedule))
    if isinstance(algo, PPOConfig):
        yield Need("clip_value", "algo.value_clip=null", met=not algo.value_clip)
        yield from under("clip_schedule", _schedule_needs(algo.clip_schedule))
    if isinstance(algo, DrACConfig):
        yield Need("credit exploration window", "several algo.augmentations", met=len(algo.augmentations) > 1)
    if isinstance(algo, VTraceConfig):
        yield Need("policy_cloning_weight value_cloning_weight", REPLAY, met=replays)
        yield Need(
            "mask", f"steps of older policies: backend.max_lag, or {REPLAY}", met=replays or _learns_late(config)
        )
        yield Need("mask_threshold", "algo.mask=behaviour or implied", met=algo.mask != "none")
    if isinstance(algo, ACERConfig):
        yield Need("average_decay", "a value for algo.trust_region", met=algo.trust_region)


def _learns_late(config: RunConfig) -> bool:
    """Return whether the weights can change between a fresh step and the update that learns from it."""
    part, backend = config.choice("backend")
    runs_ahead = backend.max_lag or backend.overflow != "block"
    return bool(runs_ahead or part.learns_in_workers or config.replay.get("batch_size"))


def _schedule_needs(schedule: Schedule) -> Iterator[Need]:
    yield Need("final rate span min_span unit", "a shape other than constant", met=schedule.shape != "constant")
    yield Need("min_span", "span=auto", met=schedule.span == "auto")
    decays = schedule.shape in ("exponential", "inverse_time", "natural_exp")
    yield Need("rate", "the shape exponential, inverse_time or natural_exp", met=decays)
