"""Scoring an agent on whole episodes."""

import logging
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from rlzoo import schema
from rlzoo.config.env_factories import build_tests
from rlzoo.config.run import EvaluationConfig
from rlzoo.environment import Envs, MakeEnvs
from rlzoo.envs.wrapper import Wrapped
from rlzoo.errors import RunError
from rlzoo.inference.agent import Agent
from rlzoo.inference.loading import open_run
from rlzoo.player import AGENT
from rlzoo.runtime import machine
from rlzoo.runtime.seeds import Stream, derive, seeded_globals

log = logging.getLogger(__name__)


@dataclass
class Evaluation:
    """Raw, whole-episode scores."""

    returns: list[float] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    unfinished: int = 0  # how many of them were cut short by `max_episode_steps`
    solved_above: float | None = None  # the return that counts as success, if the environment says
    tests: dict[str, "Evaluation"] = field(default_factory=dict)  # a level family's zero-shot tests, by name

    @property
    def mean(self) -> float:
        return float(np.mean(self.returns))

    @property
    def solve_rate(self) -> float | None:
        if self.solved_above is None:
            return None
        return float(np.mean(np.array(self.returns) > self.solved_above))

    def metrics(self) -> dict[str, float]:
        """Return the figures by name. `test_solve_rate` is the mean over the zero-shot tests."""
        rates = {name: rate for name, test in self.tests.items() if (rate := test.solve_rate) is not None}
        figures = {"test_return": self.mean}
        figures |= {f"test_return/{name}": test.mean for name, test in self.tests.items()}
        figures |= {f"test_solve_rate/{name}": rate for name, rate in rates.items()}
        if rates:
            figures["test_solve_rate"] = float(np.mean(list(rates.values())))
        return figures

    def __str__(self) -> str:
        returns = np.array(self.returns)
        spread = f"deviation {returns.std():.2f}, from {returns.min():g} to {returns.max():g}"
        episodes = f"{len(returns)} episodes" if len(returns) > 1 else "1 episode"
        text = f"mean return {self.mean:.2f} ({spread}) over {episodes} of mean length {np.mean(self.lengths):.0f}"
        if self.unfinished:
            text += f"; {self.unfinished} cut short by max_episode_steps"
        if self.tests:
            text += f"\n{self._table()}"
        return text

    def _repr_html_(self) -> str:
        from rlzoo.reports import evaluation_html  # only a notebook pays for its imports

        return evaluation_html(self)

    def _table(self) -> str:
        """Return a line for each zero-shot test, and one of their means."""
        figures = [(test.solve_rate or 0.0, test.mean, float(np.mean(test.lengths))) for test in self.tests.values()]
        rows = [("zero-shot", ["solved", "return", "length"])]
        for name, (rate, mean, length) in zip([*self.tests, "mean"], [*figures, np.mean(figures, 0)], strict=True):
            rows.append((name, [f"{rate:.2f}", f"{mean:.2f}", f"{length:.0f}"]))
        if self.solved_above is None:
            rows = [(name, cells[1:]) for name, cells in rows]
        width = max(len(name) for name, _ in rows)
        return "\n".join(name.ljust(width) + "".join(cell.rjust(9) for cell in cells) for name, cells in rows)


def evaluate(
    run: str | Path,
    *overrides: str,
    checkpoint: str | Path | None = None,
    trust: bool = False,
    player: str = AGENT,
    config_dirs: Sequence[str | Path] = (),
    **options: Any,
) -> Evaluation:
    """Play a saved agent in the environment that it was trained in, changed by any overrides.

    Args:
        run, checkpoint, trust, player, config_dirs: as for `load`.
        options: `episodes`, `num_envs`, `greedy`, `max_episode_steps`, `levels` and `verbose`, and a `seed` in
            place of the run's.
    """
    seed = [f"seed={options.pop('seed')}"] if "seed" in options else []
    settings = schema.parse(EvaluationConfig, options)
    config, agent = open_run(run, [f"trust={trust}", *overrides, *seed], checkpoint, player, config_dirs)
    result = Evaluation()
    tests = build_tests(config, config.env, settings.levels, agent.policy)
    for _ in running_tests(agent, tests, settings, config.seed, result):
        pass
    return result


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
    quota = np.bincount(np.arange(settings.episodes) % count)
    with (
        machine.torch_threads(1),
        seeded_globals(int(derive(seed, Stream.TEST_ENVS)[0])),
        closing(make_envs(count, threads=machine.cores(), render=render)) as envs,
    ):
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
        lengths += 1
        is_over = step.finished | (lengths >= settings.max_episode_steps)
        for env_index in np.flatnonzero(counting & is_over).tolist():
            result.returns.append(float(scores[env_index]))
            result.lengths.append(int(lengths[env_index]))
            result.unfinished += not step.finished[env_index]
            if settings.verbose:
                _log_last_episode(result, (step.info or {}).get(env_index, {}))
            scores[env_index] = 0
            lengths[env_index] = 0
            quota[env_index] -= 1
            counting[env_index] = step.finished[env_index] and quota[env_index] > 0


def _log_last_episode(result: Evaluation, info: dict[str, Any]) -> None:
    details = "".join(f", {key} {value}" for key, value in info.items())
    log.info(
        "Episode %d: return %.7g, length %d%s", len(result.returns), result.returns[-1], result.lengths[-1], details
    )
