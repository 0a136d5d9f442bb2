"""What the settings of learners, optimisers and backends need."""

from collections.abc import Iterator
from typing import Any

from rlzoo import schema
from rlzoo.algos.acer import ACERConfig
from rlzoo.algos.actor_critic import ActorCriticConfig
from rlzoo.algos.drac import DrACConfig
from rlzoo.algos.ppo import PPOConfig
from rlzoo.algos.vtrace import VTraceConfig
from rlzoo.config.needs.need import Need, built_in, under
from rlzoo.config.run import RunConfig
from rlzoo.optim.elastic import ElasticConfig
from rlzoo.optim.schedule import Schedule

REPLAY = "a replay, such as replay=uniform"


def of_learning(config: RunConfig) -> Iterator[Need]:
    yield from under("algo", _of_learner(built_in(config, "algo"), config))
    if optimizer := built_in(config, "optimizer"):
        yield from under("optimizer.schedule", _of_schedule(optimizer.schedule))
    if isinstance(optimizer, ElasticConfig):
        inner = schema.parse(Schedule, optimizer.inner.get("schedule", {}), "optimizer.inner.schedule.")
        yield from under("optimizer.inner.schedule", _of_schedule(inner))
    if backend := built_in(config, "backend"):
        yield Need("backend.queue_size", backend.overflow != "block", "a backend.overflow other than block")
        yield Need("backend.independent", backend.max_lag, "backend.max_lag above 0")


def _of_learner(algo: Any, config: RunConfig) -> Iterator[Need]:
    replays = config.choice("replay").part.reuses_data
    if isinstance(algo, ActorCriticConfig):
        yield Need("refresh_values critic_on_replay constraint_weight", replays, REPLAY)
        yield Need("popart_decay", algo.popart, "algo.popart=true")
        yield Need("value_clip_schedule", algo.value_clip, "a value for algo.value_clip")
        yield from under("value_clip_schedule", _of_schedule(algo.value_clip_schedule))
    if isinstance(algo, PPOConfig):
        yield Need("clip_value", not algo.value_clip, "algo.value_clip=null")
        yield from under("clip_schedule", _of_schedule(algo.clip_schedule))
    if isinstance(algo, DrACConfig):
        yield Need("credit exploration window", len(algo.augmentations) > 1, "several algo.augmentations")
    if isinstance(algo, VTraceConfig):
        yield Need("policy_cloning_weight value_cloning_weight", replays, REPLAY)
        yield Need("mask", replays or _learns_late(config), f"steps of older policies: backend.max_lag, or {REPLAY}")
        yield Need("mask_threshold", algo.mask != "none", "algo.mask=behaviour or implied")
    if isinstance(algo, ACERConfig):
        yield Need("average_decay", algo.trust_region, "a value for algo.trust_region")


def _learns_late(config: RunConfig) -> bool:
    """Return whether the weights can change between a fresh step and the update that learns from it."""
    part, backend = config.choice("backend")
    runs_ahead = backend.max_lag or backend.overflow != "block"
    return bool(runs_ahead or part.learns_in_workers or config.replay.get("batch_size"))


def _of_schedule(schedule: Schedule) -> Iterator[Need]:
    yield Need("final rate span min_span unit", schedule.shape != "constant", "a shape other than constant")
    yield Need("min_span", schedule.span == "auto", "span=auto")
    decays = schedule.shape in ("exponential", "inverse_time", "natural_exp")
    yield Need("rate", decays, "the shape exponential, inverse_time or natural_exp")
