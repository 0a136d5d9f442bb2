"""From a config to its parts. Combinations that cannot work are refused here, before any work."""

import logging
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Any

import torch

from rlzoo import compatibility, placement
from rlzoo.algos.algorithm import Algorithm
from rlzoo.backends.actor import Job
from rlzoo.backends.collector import BackendConfig, Collector
from rlzoo.backends.inline import Inline
from rlzoo.config.overrides import merged
from rlzoo.config.run import RunConfig, choose, choose_entries
from rlzoo.curricula.curriculum import Role, Stage
from rlzoo.environment import Envs, MakeEnvs
from rlzoo.errors import ConfigError
from rlzoo.networks.graphs import GraphedPolicy
from rlzoo.networks.policy import Policy
from rlzoo.networks.preprocess import NormalizeObs, RescaleAction
from rlzoo.player import Player, lens_of
from rlzoo.progress import Progress
from rlzoo.recipes import envs_of, find_entry
from rlzoo.seeds import Stream, derive
from rlzoo.trainer import Trainer
from rlzoo.transforms.bonus import Bonus
from rlzoo.transforms.transform import Transform, Transforms

log = logging.getLogger(__name__)


def build_trainer(config: RunConfig) -> Trainer:
    if reason := compatibility.refusal(config):
        raise ConfigError(reason)
    device, make_envs = placement.learner_device(config), envs_of(config)
    if device.type == "cuda":  # its generator serves dropout
        torch.cuda.manual_seed(torch.initial_seed())
    with closing(make_envs(1)) as probe:
        policy = build_policy(config, probe, device)
    placement.check_memory(config, policy)
    progress, backend = Progress(total_steps=config.total_steps), config.choice("backend")
    job = _job(config, make_envs, policy)
    with ExitStack() as on_error:
        collector = on_error.enter_context(closing(backend.part(backend.config, job)))  # first, as actors start slowly
        player, (part, own) = build_player(config, policy, progress), config.choice("curriculum")
        curriculum = part(own, Stage(player, collector, make_envs.source, progress, Players(config, player)))
        on_error.pop_all()
    log.info(
        "%s weights, learning on %s in %s with %d thread(s), acting on %s.",
        f"{sum(weight.numel() for weight in policy.parameters()):,}",
        *(device, str(policy.trunk_dtype).removeprefix("torch."), player.optimizer.threads, job.device),
    )
    return Trainer(curriculum, collector, progress)


@dataclass
class Players:
    """Builds a curriculum's other players, each from the run's config with its role laid on it."""

    config: RunConfig
    agent: Player

    def student(self, role: Role) -> Player:
        config = self._in_role(role, "antagonist")
        player = self._player(config, envs_of(config))
        return replace(player, transforms=self.agent.transforms)

    def teacher(self, role: Role, network: dict[str, Any], make_envs: MakeEnvs, steps: int) -> tuple[Player, Collector]:
        config = replace(
            self._in_role(replace(role, algo={"name": "ppo"} | role.algo), "teacher"),
            intrinsic={"name": "none"},
            replay={"name": "none"},
            network=_checked("network", {"name": "actor_critic"} | network, "teacher"),
            preprocess={},
            unroll_length=steps,
            warmup_steps=0,
            seed=int(derive(self.config.seed, Stream.TEACHER)[0]),
        )
        player = self._player(config, make_envs)
        # Its network is large and its environments are trivial, so it acts where its weights are.
        return player, Inline(BackendConfig(), _job(config, make_envs, player.policy))

    def _in_role(self, role: Role, title: str) -> RunConfig:
        def laid(group: str, changes: dict[str, Any]) -> dict[str, Any]:
            own = getattr(self.config, group)
            return _checked(
                group, merged(own, changes) if changes.get("name", own["name"]) == own["name"] else changes, title
            )

        return replace(self.config, algo=laid("algo", role.algo), optimizer=laid("optimizer", role.optimizer))

    def _player(self, config: RunConfig, make_envs: MakeEnvs) -> Player:
        with closing(make_envs(1)) as probe:
            policy = build_policy(config, probe, self.agent.policy.device)
        return replace(build_player(config, policy, self.agent.optimizer.progress), leads=False)


def _checked(group: str, values: dict[str, Any], title: str) -> dict[str, Any]:
    choose(group, values, f"curriculum.{title}.{group}.")
    return values


def build_policy(config: RunConfig, envs: Envs, device: torch.device) -> Policy:
    part, network = config.choice("network")
    inside = {
        "normalize": find_entry(config.preprocess, NormalizeObs),
        "rescale_action": bool(find_entry(config.preprocess, RescaleAction)),
    }
    bonus, own = config.choice("intrinsic")
    inside |= bonus.policy_needs(own) if issubclass(bonus, Bonus) else {}
    inside |= {"action_values": config.choice("algo").part.needs_action_values}
    policy: Policy = part(network, envs.obs_spaces, envs.action_space, **inside)
    return policy.set_precision(placement.trunk_dtype(config, policy, device)).to(device).train()


def build_transforms(config: RunConfig, learner: Algorithm | None = None) -> Transforms:
    """Return the `preprocess` entries that change rewards and, for a `learner`, the bonus."""
    shared = {"num_envs": config.num_envs, "gamma": config.choice("algo").config.gamma}
    entries = choose_entries(config.preprocess).items()
    transforms = Transforms({key: part(own, **shared) for key, (part, own) in entries if issubclass(part, Transform)})
    part, own = config.choice("intrinsic")
    if not issubclass(part, Bonus):
        transforms["intrinsic"] = part(own, **shared)
    elif learner:
        transforms["intrinsic"] = part(own, **shared, policy=learner.policy, optimizer=learner.optimizer)
    return transforms


def build_player(config: RunConfig, policy: Policy, progress: Progress) -> Player:
    for group in ("algo", "optimizer"):
        if policy.core and config.choice(group).part.feed_forward_only:
            name = getattr(config, group)["name"]
            raise ConfigError(f"{group}={name} takes steps one by one, so it needs network.core=none.")
    part, own = config.choice("optimizer")
    optimizer = part(own, policy.parameters(), progress, placement.learner_threads(config, policy))
    optimizer.watched = config.log.histograms.ever or config.log.dumps.ever
    part, own = config.choice("algo")
    # A recurrent pass takes its shapes from where episodes end, so no one graph fits it.
    algorithm = part(own, GraphedPolicy(policy) if config.cuda_graphs and not policy.core else policy, optimizer)
    part, own = config.choice("replay")
    replay = part(own, num_envs=config.num_envs, unroll_length=config.unroll_length, lens=lens_of(algorithm))
    algorithm.check(config.unroll_length, replay.width)
    return Player(policy, build_transforms(config, algorithm).to(policy.device), replay, algorithm, optimizer)


def _job(config: RunConfig, make_envs: MakeEnvs, policy: Policy) -> Job:
    device, replay = placement.actor_device(config, policy), config.choice("replay")
    return Job(
        make_envs=make_envs,
        policy=policy.for_acting(torch.device("cpu"), placement.trunk_dtype(config, policy, device)),
        num_envs=config.num_envs,
        unroll_length=config.unroll_length,
        seed=config.seed,
        warmup_steps=config.warmup_steps,
        device=device.type,
        cuda_graphs=config.cuda_graphs,
        record_features=replay.part.needs_features(replay.config),
    )
