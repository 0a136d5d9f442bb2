"""From a config to its parts. Combinations that cannot work are refused here, before any work."""

import logging
from contextlib import ExitStack, closing
from typing import Any

import gymnasium
import torch
from gymnasium.envs.registration import EnvSpec

from rlzoo import placement
from rlzoo.backends.actor import Job
from rlzoo.config.overrides import merged
from rlzoo.config.run import RunConfig, choose, choose_entries
from rlzoo.environment import Envs, MakeEnvs
from rlzoo.envs.atari.config import AtariFrames
from rlzoo.envs.atari.source import Atari
from rlzoo.envs.gym import Gym
from rlzoo.envs.wrapper import Wrapped, Wrapper
from rlzoo.errors import ConfigError
from rlzoo.networks.graphs import GraphedPolicy
from rlzoo.networks.policy import Policy
from rlzoo.networks.preprocess import NormalizeObs, RescaleAction
from rlzoo.player import Player
from rlzoo.progress import Progress
from rlzoo.trainer import Trainer
from rlzoo.transforms.transform import Transform, Transforms

log = logging.getLogger(__name__)


def build_trainer(config: RunConfig) -> Trainer:
    device, make_envs = placement.learner_device(config), build_envs(config.env, config.preprocess)
    with closing(make_envs(1)) as probe:
        policy = build_policy(config, probe, device)
    placement.check_memory(config, policy)
    progress, backend = Progress(total_steps=config.total_steps), config.choice("backend")
    job = _job(config, make_envs, policy)
    with ExitStack() as on_error:
        collector = on_error.enter_context(closing(backend.part(backend.config, job)))  # first, as actors start slowly
        player = build_player(config, policy, progress)
        on_error.pop_all()
    log.info(
        "%s weights, learning on %s in %s with %d thread(s), acting on %s.",
        f"{sum(weight.numel() for weight in policy.parameters()):,}",
        *(device, str(policy.trunk_dtype).removeprefix("torch."), player.optimizer.threads, job.device),
    )
    return Trainer(player, collector, progress)


def build_envs(env: dict[str, Any], preprocess: dict[str, Any]) -> MakeEnvs:
    (part, own), entries = choose("env", env), choose_entries(preprocess)
    for key, entry in entries.items():
        if not issubclass(entry.part, Wrapper | Transform | AtariFrames | NormalizeObs | RescaleAction):
            raise ConfigError(f"preprocess.{key} must be a Wrapper or a Transform. {entry.part.__name__} is neither.")
    frames = _entry(preprocess, AtariFrames)
    if issubclass(part, Atari):
        if not frames:
            raise ConfigError("Atari games need the `atari` entry. Put yours after it: 'preprocess=[atari,NAME]'.")
        source = part(own, frames)
    elif frames:
        raise ConfigError(f"preprocess.atari is for games chosen by name, such as env=pong, not env={env['name']}.")
    else:
        source = Gym(own, EnvSpec(part.__name__, part)) if issubclass(part, gymnasium.Env) else part(own)
    return Wrapped(source, [entry for entry in entries.values() if issubclass(entry.part, Wrapper)])


def build_test_envs(config: RunConfig, policy: Policy) -> MakeEnvs:
    """Return the recipe for periodic tests, tried now and not hours into the run."""
    make_envs = build_envs(merged(config.env, config.test.env), config.preprocess)
    if config.test.env:
        with closing(make_envs(1)) as probe:
            ours, theirs = ({name: space.shape for name, space in x.obs_spaces.items()} for x in (policy, probe))
            if ours != theirs or probe.action_space != policy.action_space:
                raise ConfigError(
                    "test.env changes the observations' shapes or the actions, so the policy cannot play it."
                )
    return make_envs


def build_policy(config: RunConfig, envs: Envs, device: torch.device) -> Policy:
    part, network = config.choice("network")
    inside = {
        "normalize": _entry(config.preprocess, NormalizeObs),
        "rescale_action": bool(_entry(config.preprocess, RescaleAction)),
    }
    policy: Policy = part(network, envs.obs_spaces, envs.action_space, **inside)
    return policy.set_precision(placement.trunk_dtype(config, policy, device)).to(device)


def build_transforms(config: RunConfig) -> Transforms:
    shared = {"num_envs": config.num_envs, "gamma": config.choice("algo").config.gamma}
    entries = (choose_entries(config.preprocess) | {"intrinsic": config.choice("intrinsic")}).items()
    return Transforms({key: part(own, **shared) for key, (part, own) in entries if issubclass(part, Transform)})


def build_player(config: RunConfig, policy: Policy, progress: Progress) -> Player:
    part, own = config.choice("replay")
    replay = part(own, num_envs=config.num_envs, unroll_length=config.unroll_length)
    part, own = config.choice("optimizer")
    optimizer = part(own, policy.parameters(), progress, placement.learner_threads(config, policy))
    part, own = config.choice("algo")
    # A recurrent pass takes its shapes from where episodes end, so no one graph fits it.
    algorithm = part(own, GraphedPolicy(policy) if config.cuda_graphs and not policy.core else policy, optimizer)
    if replay.reuses_data and not algorithm.corrects_for_replay:
        raise ConfigError(
            f"algo={config.algo['name']} has no correction for data from older policies, "
            f"so it cannot learn from replay={config.replay['name']}. Use replay=none, or algo=vtrace."
        )
    algorithm.check(config.unroll_length, replay.width)
    return Player(policy, build_transforms(config).to(policy.device), replay, algorithm, optimizer)


def _job(config: RunConfig, make_envs: MakeEnvs, policy: Policy) -> Job:
    device = placement.actor_device(config, policy)
    return Job(
        make_envs=make_envs,
        policy=policy.for_acting(torch.device("cpu"), placement.trunk_dtype(config, policy, device)),
        num_envs=config.num_envs,
        unroll_length=config.unroll_length,
        seed=config.seed,
        warmup_steps=config.warmup_steps,
        device=device.type,
        cuda_graphs=config.cuda_graphs,
    )


def _entry(preprocess: dict[str, Any], kind: type) -> Any:
    found = {key: own for key, (part, own) in choose_entries(preprocess).items() if part is kind}
    if len(found) > 1:
        raise ConfigError(f"preprocess can hold only one of {' and '.join(found)}.")
    return next(iter(found.values()), None)
