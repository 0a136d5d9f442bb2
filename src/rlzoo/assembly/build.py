"""From a config to its parts. Combinations that cannot work are refused here, before any work."""

import logging
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Any

import torch
from gymnasium import Space

from rlzoo.algos.algorithm import Algorithm
from rlzoo.assembly import compatibility, placement
from rlzoo.backends.actor import Job
from rlzoo.backends.collector import BackendConfig, Collector
from rlzoo.backends.inline import Inline
from rlzoo.config.env_factories import envs_of, find_entry
from rlzoo.config.objects import encoder_named
from rlzoo.config.overrides import merged
from rlzoo.config.run import RunConfig, choose, choose_entries
from rlzoo.curricula.curriculum import Role, Stage
from rlzoo.environment import MakeEnvs
from rlzoo.errors import ConfigError
from rlzoo.monitoring.inspection import Inspector
from rlzoo.networks.acting import Acting
from rlzoo.networks.blueprint import Blueprint
from rlzoo.networks.preprocess import NormalizeObs, RescaleAction
from rlzoo.player import Player, lens_of, with_features
from rlzoo.progress import Progress
from rlzoo.runtime.seeds import Stream, derive
from rlzoo.spaces import Spaces
from rlzoo.trainer import Trainer
from rlzoo.transforms.bonus import Bonus
from rlzoo.transforms.transform import Transform, Transforms

log = logging.getLogger(__name__)


def build_trainer(config: RunConfig) -> Trainer:
    if reason := compatibility.refusal(config):
        raise ConfigError(reason)
    device = placement.learner_device(config)
    if device.type == "cuda":  # its generator serves dropout
        torch.cuda.manual_seed(torch.initial_seed())
    make_envs = envs_of(config)
    with closing(make_envs(1)) as probe:
        if reason := compatibility.refusal_of_envs(config, probe):
            raise ConfigError(reason)
        policy = build_policy(config, probe.obs_spaces, probe.action_space, device)
        backend_config = placement.backend_for(config, probe)
    placement.check_memory(config, policy)
    progress = Progress(total_steps=config.total_steps)
    job = _job(config, make_envs, policy)

    with ExitStack() as on_error:
        backend = config.choice("backend").part
        collector = on_error.enter_context(closing(backend(backend_config, job)))  # first, as actors start slowly
        player = build_player(config, policy, progress)
        stage = Stage(player, collector, make_envs.source, progress, Players(config, player))
        chosen = config.choice("curriculum")
        curriculum = chosen.part(chosen.config, stage)
        on_error.pop_all()

    log.info(
        "%s weights, learning on %s in %s with %d thread(s), acting on %s.",
        f"{sum(weight.numel() for weight in policy.parameters()):,}",
        device,
        str(policy.trunk_dtype).removeprefix("torch."),
        player.optimizer.shards.threads,
        job.device,
    )
    return Trainer(curriculum, collector, progress, build_inspector(config, player))


def build_policy(config: RunConfig, obs_spaces: Spaces, action_space: Space, device: torch.device) -> Acting:
    options: dict[str, Any] = {
        "normalize": find_entry(config.preprocess, NormalizeObs),
        "rescale_action": bool(find_entry(config.preprocess, RescaleAction)),
    }
    if config.encoder:
        options["encoder"] = encoder_named(config.encoder)
    bonus = config.choice("intrinsic")
    if issubclass(bonus.part, Bonus):
        options |= bonus.part.policy_needs(bonus.config)
    network = config.choice("network")
    blueprint = Blueprint(network.part, network.config, obs_spaces, action_space, options)
    algo = config.choice("algo")
    policy: Acting = algo.part.make_policy(algo.config, blueprint)
    return policy.set_precision(placement.trunk_dtype(config, policy, device)).to(device).train()


def build_player(config: RunConfig, policy: Acting, progress: Progress) -> Player:
    for group in ("algo", "optimizer"):
        if policy.state_size and config.choice(group).part.feed_forward_only:
            name = getattr(config, group)["name"]
            raise ConfigError(f"{group}={name} takes steps one by one, so it needs network.core=none.")

    part, settings = config.choice("optimizer")
    optimizer = part(settings, policy.parameters(), progress, placement.learner_threads(config, policy))
    part, settings = config.choice("algo")
    cycles = config.total_steps / (config.num_envs * config.unroll_length)
    each_cycle = placement.capture_for(config, policy, policy.device, cycles)
    optimizer.use(each_cycle.times(part.steps_per_update(settings)))
    algorithm = part(settings, policy, optimizer)
    part, settings = config.choice("replay")
    replay = part(settings, num_envs=config.num_envs, unroll_length=config.unroll_length, lens=lens_of(algorithm))
    algorithm.check(config.unroll_length, replay.width)
    transforms = build_transforms(config, algorithm).to(policy.device)
    return Player(policy, transforms, replay, algorithm, optimizer, placement.beside_images(each_cycle, policy))


def build_transforms(config: RunConfig, learner: Algorithm | None = None) -> Transforms:
    """Return the `preprocess` entries that change rewards and, for a `learner`, the bonus."""
    common = {"num_envs": config.num_envs, "gamma": config.choice("algo").config.gamma}
    transforms = Transforms()
    for key, (part, settings) in choose_entries(config.preprocess).items():
        if issubclass(part, Transform):
            transforms[key] = part(settings, **common)
    part, settings = config.choice("intrinsic")
    if not issubclass(part, Bonus):
        transforms["intrinsic"] = part(settings, **common)
    elif learner:
        transforms["intrinsic"] = part(settings, **common, policy=learner.policy, optimizer=learner.optimizer)
    return transforms


def build_inspector(config: RunConfig, player: Player) -> Inspector | None:
    return Inspector(player) if config.log.histograms.ever or config.log.dumps.ever else None


@dataclass
class Players:
    """Builds a curriculum's other players, each from the run's config with its role laid on it."""

    config: RunConfig
    agent: Player

    def student(self, role: Role) -> Player:
        config = self._in_role(role, "antagonist")
        return replace(self._player(config, envs_of(config)), transforms=self.agent.transforms)

    def teacher(self, role: Role, network: dict[str, Any], make_envs: MakeEnvs, steps: int) -> tuple[Player, Collector]:
        config = replace(
            self._in_role(replace(role, algo={"name": "ppo"} | role.algo), "teacher"),
            intrinsic={"name": "none"},
            replay={"name": "none"},
            network=_checked("network", {"name": "actor_critic"} | network, "teacher"),
            preprocess={},
            encoder=None,
            unroll_length=steps,
            warmup_steps=0,
            seed=int(derive(self.config.seed, Stream.TEACHER)[0]),
        )
        player = self._player(config, make_envs)
        # Its network is large and its environments are trivial, so it acts where its weights are.
        return player, Inline(BackendConfig(), _job(config, make_envs, player.policy))

    def _in_role(self, role: Role, title: str) -> RunConfig:
        def laid(group: str, changes: dict[str, Any]) -> dict[str, Any]:
            agents = getattr(self.config, group)
            is_same_part = changes.get("name", agents["name"]) == agents["name"]
            return _checked(group, merged(agents, changes) if is_same_part else changes, title)

        return replace(self.config, algo=laid("algo", role.algo), optimizer=laid("optimizer", role.optimizer))

    def _player(self, config: RunConfig, make_envs: MakeEnvs) -> Player:
        policy = _policy_for(config, make_envs, self.agent.policy.device)
        return build_player(config, policy, self.agent.optimizer.progress)


def _checked(group: str, values: dict[str, Any], title: str) -> dict[str, Any]:
    choose(group, values, f"curriculum.{title}.{group}.")
    return values


def _policy_for(config: RunConfig, make_envs: MakeEnvs, device: torch.device) -> Acting:
    with closing(make_envs(1)) as probe:
        return build_policy(config, probe.obs_spaces, probe.action_space, device)


def _job(config: RunConfig, make_envs: MakeEnvs, policy: Acting) -> Job:
    device = placement.actor_device(config, policy)
    replay = config.choice("replay")
    return Job(
        make_envs=make_envs,
        policy=policy.for_acting(torch.device("cpu"), placement.trunk_dtype(config, policy, device)),
        num_envs=config.num_envs,
        unroll_length=config.unroll_length,
        seed=config.seed,
        warmup_steps=config.warmup_steps,
        device=str(device),
        capture=placement.acting_capture(config, policy, device),
        feature_size=with_features(policy).size if replay.part.needs_features(replay.config) else 0,
    )
