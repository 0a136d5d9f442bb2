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
        return None if self.solved_above is None else float(np.mean(np.array(self.returns) > self.solved_above))

    def metrics(self) -> dict[str, float]:
        """Return the figures by name. `test_solve_rate` is the mean over the zero-shot tests."""
        rates = {name: rate for name, test in self.tests.items() if (rate := test.solve_rate) is not None}
        figures = {"test_return": self.mean} | {f"test_return/{name}": x.mean for name, x in self.tests.items()}
        figures |= {f"test_solve_rate/{name}": rate for name, rate in rates.items()}
        return figures | ({"test_solve_rate": float(np.mean(list(rates.values())))} if rates else {})

    def __str__(self) -> str:
        returns = np.array(self.returns)
        return (
            f"mean return {self.mean:.2f} (deviation {returns.std():.2f}, from {returns.min():g} to {returns.max():g}) "
            f"over {len(returns)} episode{'s' * (len(returns) > 1)} of mean length {np.mean(self.lengths):.0f}"
            + (f"; {self.unfinished} cut short by max_episode_steps" if self.unfinished else "")
            + (f"\n{self._table()}" if self.tests else "")
        )

    def _repr_html_(self) -> str:
        from rlzoo.reports import evaluation_html  # only a notebook pays for its imports

        return evaluation_html(self)

    def _table(self) -> str:
        rows = {name: [x.solve_rate or 0.0, x.mean, float(np.mean(x.lengths))] for name, x in self.tests.items()}
        width, first = max(map(len, ["zero-shot", *rows])), int(self.solved_above is None)
        lines = [("zero-shot", ["solved", "return", "length"])]
        for name, (rate, mean, length) in [*rows.items(), ("mean", np.mean(list(rows.values()), 0))]:
            lines.append((name, [f"{rate:.2f}", f"{mean:.2f}", f"{length:.0f}"]))
        return "\n".join(name.ljust(width) + "".join(cell.rjust(9) for cell in cells[first:]) for name, cells in lines)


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
    how = schema.parse(EvaluationConfig, options)
    config, agent = open_run(run, [f"trust={trust}", *overrides, *seed], checkpoint, player, config_dirs)
    result = Evaluation()
    for _ in running_tests(agent, build_tests(config, config.env, how.levels, agent.policy), how, config.seed, result):
        pass
    return result


def running_tests(
    agent: Agent,
    tests: dict[str, Wrapped],
    how: EvaluationConfig,
    seed: int,
    result: Evaluation,
    *,
    render: bool = False,
) -> Generator[Envs]:
    """Play each recipe of `build_tests` into `result`, yielding before each step."""
    for name, make_envs in tests.items():
        part = result.tests.setdefault(name, Evaluation()) if name else result
        if name and how.verbose:
            log.info("Zero-shot test %s:", name)
        part.solved_above = getattr(make_envs.source, "solved_above", None)
        yield from playing(agent, make_envs, how, seed, part, render=render)


def playing(
    agent: Agent, make_envs: MakeEnvs, how: EvaluationConfig, seed: int, result: Evaluation, *, render: bool = False
) -> Generator[Envs]:
    """Add episodes to `result`, yielding the environments before each step.

    Each environment has a fixed quota, since keeping the first episodes to finish would favour short ones.
    """
    count = min(how.num_envs, how.episodes)
    quota = np.bincount(np.arange(how.episodes) % count)
    with (
        machine.torch_threads(1),
        seeded_globals(int(derive(seed, Stream.TEST_ENVS)[0])),
        closing(make_envs(count, threads=machine.cores(), render=render)) as envs,
    ):
        rounds = 0
        while quota.any():
            rounds += 1
            seeds = derive(seed, Stream.TEST_ENVS, count, index=rounds).tolist()
            yield from _until_done_or_capped(agent, envs, seeds, how, quota, result)


def _until_done_or_capped(
    agent: Agent, envs: Envs, seeds: list[int], how: EvaluationConfig, quota: np.ndarray, result: Evaluation
) -> Iterator[Envs]:
    """Play from a reset. One slot cannot be restarted alone, so one that is cut short waits for the next round."""
    obs, counting = envs.reset(seeds), quota > 0
    score, length = np.zeros(envs.num_envs), np.zeros(envs.num_envs, int)
    agent.reset()
    while counting.any():
        yield envs
        step = envs.step(agent.act(obs, greedy=how.greedy))
        if not np.isfinite(step.reward).all():
            raise RunError("The environment gave a reward that is not finite.")
        agent.reset(step.terminated | step.truncated)
        obs, score, length = step.obs, score + step.reward, length + 1
        for slot in np.flatnonzero(counting & (step.finished | (length >= how.max_episode_steps))).tolist():
            result.returns.append(float(score[slot]))
            result.lengths.append(int(length[slot]))
            result.unfinished += not step.finished[slot]
            if how.verbose:
                info = "".join(f", {key} {value}" for key, value in (step.info or {}).get(slot, {}).items())
                log.info("Episode %d: return %.7g, length %d%s", len(result.returns), score[slot], length[slot], info)
            score[slot], length[slot], quota[slot] = 0, 0, quota[slot] - 1
            counting[slot] = step.finished[slot] and quota[slot] > 0
