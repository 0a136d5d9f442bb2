"""Scoring an agent on whole episodes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rlzoo import schema
from rlzoo.config.env_factories import build_tests
from rlzoo.config.run import EvaluationConfig
from rlzoo.inference.episodes import running_tests
from rlzoo.inference.loading import open_run
from rlzoo.inference.scores import Evaluation
from rlzoo.player import AGENT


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
