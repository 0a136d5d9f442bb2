"""Playing whole episodes with an agent."""

import logging
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any

import numpy as np

from rlzoo.config.run import EvaluationConfig
from rlzoo.environment import Envs, MakeEnvs, Step
from rlzoo.envs.gym_batch import episode_measures
from rlzoo.envs.wrapper import Wrapped
from rlzoo.errors import RunError
from rlzoo.inference.agent import Agent
from rlzoo.inference.scores import Evaluation
from rlzoo.monitoring.episode_info import numbers_in
from rlzoo.runtime import machine
from rlzoo.runtime.seeds import Stream, derive, seeded_globals

log = logging.getLogger(__name__)


def running_tests(
    agent: Agent,
    tests: dict[str, Wrapped],
    settings: EvaluationConfig,
    seed: int,
    result: Evaluation,
    *,
    render: bool = False,
) -> Generator[Envs]:
    """Play each test of `build_tests` into `result`, yielding before each step."""
    for name, make_envs in tests.items():
        part = result.tests.setdefault(name, Evaluation()) if name else result
        if name and settings.verbose:
            log.info("Zero-shot test %s:", name)
        part.solved_above = getattr(make_envs.source, "solved_above", None)
        yield from playing(agent, make_envs, settings, seed, part, render=render)


def playing(
    agent: Agent,
    make_envs: MakeEnvs,
    settings: EvaluationConfig,
    seed: int,
    result: Evaluation,
    *,
    render: bool = False,
) -> Generator[Envs]:
    """Add episodes to `result`, yielding the environments before each step.

    Each environment has a fixed quota, since keeping the first episodes to finish would favour short ones.
    """
    count = min(settings.num_envs, settings.episodes)
    with (
        machine.torch_threads(1),
        seeded_globals(int(derive(seed, Stream.TEST_ENVS)[0])),
        closing(make_envs(count, threads=machine.cores(), render=render)) as envs,
    ):
        count = envs.num_envs  # a vector environment of the user's has a size of its own
        quota = np.bincount(np.arange(settings.episodes) % count, minlength=count)
        rounds = 0
        while quota.any():
            rounds += 1
            seeds = derive(seed, Stream.TEST_ENVS, count, index=rounds).tolist()
            yield from _until_done_or_capped(agent, envs, seeds, settings, quota, result)


def _until_done_or_capped(
    agent: Agent, envs: Envs, seeds: list[int], settings: EvaluationConfig, quota: np.ndarray, result: Evaluation
) -> Iterator[Envs]:
    """Play from a reset. No environment can be restarted alone, so one that is cut short waits for the next round."""
    obs = envs.reset(seeds)
    agent.reset()
    counting = quota > 0  # which environments' episodes still count
    scores = np.zeros(envs.num_envs)
    lengths = np.zeros(envs.num_envs, int)
    while counting.any():
        yield envs
        step = envs.step(agent.act(obs, greedy=settings.greedy))
        if not np.isfinite(step.reward).all():
            raise RunError("The environment gave a reward that is not finite.")
        agent.reset(step.terminated | step.truncated)
        obs = step.obs
        scores += step.reward
        lengths += 1 if step.active is None else step.active
        is_over = step.finished | (lengths >= settings.max_episode_steps)
        for env_index in np.flatnonzero(counting & is_over).tolist():
            info = _last_info(step, env_index)
            finished = bool(step.finished[env_index])
            result.add(float(scores[env_index]), int(lengths[env_index]), numbers_in(info), finished=finished)
            if settings.verbose:
                _log_last_episode(result, info)
            scores[env_index] = 0
            lengths[env_index] = 0
            quota[env_index] -= 1
            counting[env_index] = finished and quota[env_index] > 0


def _last_info(step: Step, env_index: int) -> dict[str, Any]:
    """An episode that is cut short has no last info, but its environment may say at every step if it has succeeded."""
    if step.finished[env_index]:
        return (step.info or {}).get(env_index, {})
    return episode_measures((step.whole_info or {}).get(env_index, {}), keys=())


def _log_last_episode(result: Evaluation, info: dict[str, Any]) -> None:
    details = "".join(f", {key} {value}" for key, value in info.items())
    log.info(
        "Episode %d: return %.7g, length %d%s", len(result.returns), result.returns[-1], result.lengths[-1], details
    )
