"""From a config to its parts. Combinations that cannot work are refused here, before any work."""

import logging
import math
from contextlib import ExitStack, closing
from typing import Any

import gymnasium
import torch
from gymnasium.envs.registration import EnvSpec

from rlzoo import machine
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
from rlzoo.spaces import allocate
from rlzoo.trainer import Trainer
from rlzoo.transforms.transform import Transform, Transforms

log = logging.getLogger(__name__)

PRECISIONS = {"bf16": torch.bfloat16, "fp32": torch.float32, "fp64": torch.float64}
# Below this many weights an update is mostly Python, which neither bf16 nor more threads can speed up.
LARGE_NETWORK = 200_000
MOST_THREADS = 8  # each makes a whole gradient, which beyond this costs more than its share of the batch saves


def build_trainer(config: RunConfig) -> Trainer:
    device, make_envs = machine.pick_device(config.device), build_envs(config.env, config.preprocess)
    if config.cuda_graphs and device.type != "cuda":
        raise ConfigError("cuda_graphs=true needs a GPU and device=cuda.")
    with closing(make_envs(1)) as probe:
        policy = build_policy(config, probe, device)
    _check_memory(config, policy)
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
    return policy.set_precision(trunk_dtype(config, policy, device)).to(device)


def build_transforms(config: RunConfig) -> Transforms:
    shared = {"num_envs": config.num_envs, "gamma": config.choice("algo").config.gamma}
    entries = (choose_entries(config.preprocess) | {"intrinsic": config.choice("intrinsic")}).items()
    return Transforms({key: part(own, **shared) for key, (part, own) in entries if issubclass(part, Transform)})


def build_player(config: RunConfig, policy: Policy, progress: Progress) -> Player:
    part, own = config.choice("replay")
    replay = part(own, num_envs=config.num_envs, unroll_length=config.unroll_length)
    part, own = config.choice("optimizer")
    optimizer = part(own, policy.parameters(), progress, _learner_threads(config, policy))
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


def trunk_dtype(config: RunConfig, policy: Policy, device: torch.device) -> torch.dtype:
    if config.precision != "auto":
        return PRECISIONS[config.precision]
    # Raw numbers can need more than bf16's eight bits, so only pixels and recurrent cores choose it unasked.
    gains = _is_large(policy) and bool(policy.encoder.images or policy.core)
    return torch.bfloat16 if gains and machine.has_fast_bf16(device) else torch.float32


def _job(config: RunConfig, make_envs: MakeEnvs, policy: Policy) -> Job:
    asked = config.choice("backend").config.device
    if asked == "auto":  # a small network acts sooner than a GPU can be reached
        asked = policy.device.type if policy.encoder.images else "cpu"
    device = machine.pick_device(asked, "backend.device")
    acting = policy.for_acting(torch.device("cpu"), trunk_dtype(config, policy, device))
    shape = config.num_envs, config.unroll_length
    return Job(
        make_envs,
        acting,
        *shape,
        device=device.type,
        cuda_graphs=config.cuda_graphs,
        seed=config.seed,
        warmup_steps=config.warmup_steps,
    )


def _learner_threads(config: RunConfig, policy: Policy) -> int:
    if policy.device.type != "cpu":
        return 1
    if config.threads or not _is_large(policy):
        return config.threads or 1
    # Actors that run ahead are busy during the update, and keep half of the cores.
    return max(1, min(MOST_THREADS, machine.cores() // (2 if config.choice("backend").config.max_lag else 1)))


def _is_large(policy: Policy) -> bool:
    return sum(weight.numel() for weight in policy.parameters()) >= LARGE_NETWORK


def _entry(preprocess: dict[str, Any], kind: type) -> Any:
    found = {key: own for key, (part, own) in choose_entries(preprocess).items() if part is kind}
    if len(found) > 1:
        raise ConfigError(f"preprocess can hold only one of {' and '.join(found)}.")
    return next(iter(found.values()), None)


def _check_memory(config: RunConfig, policy: Policy) -> None:
    step = sum(array.nbytes for array in allocate(policy.obs_spaces).values()) + 16 * math.prod(
        policy.actions.noise_shape
    )
    copies = config.choice("backend").config.max_lag + 4  # in the actors, on the way, and in the learner
    need, free = (config.unroll_length + 1) * config.num_envs * (step + 64) * copies, machine.free_memory()
    if need > free:
        raise ConfigError(
            f"num_envs={config.num_envs} and unroll_length={config.unroll_length} need {need / 1e6:,.0f} MB "
            f"for unrolls, but {free / 1e6:,.0f} MB of memory is free."
        )
