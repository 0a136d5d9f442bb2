"""Scoring an agent on whole episodes."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlzoo import schema
from rlzoo.config.env_factories import build_tests
from rlzoo.config.run import EvaluationConfig
from rlzoo.errors import ConfigError
from rlzoo.inference.agent import Agent
from rlzoo.inference.episodes import running_tests
from rlzoo.inference.loading import Request, Source
from rlzoo.inference.score_files import output_path, write_scores
from rlzoo.inference.scores import Evaluation
from rlzoo.inference.sweep_scores import Evaluations, evaluate_each, runs_under

log = logging.getLogger(__name__)


def evaluate(run: Source, *overrides: str, output: str | Path | None = None, **options: Any) -> Any:
    """Play an agent in the environment that it was trained in, changed by any overrides, and return its `Evaluation`.

    Args:
        run: a run, its folder, one checkpoint, or an `Agent`. A folder of several runs gives `Evaluations`.
        output: a .csv or .json file to write, with a row for each episode.
        options: `episodes`, `num_envs`, `greedy`, `max_episode_steps`, `levels` and `verbose`, and those of `load`.
    """
    request, own_options = Request.parse(run, overrides, options)
    settings = schema.parse(EvaluationConfig, own_options)
    runs = [] if isinstance(run, Agent) else runs_under(Path(run))
    if runs and request.checkpoint and Path(str(request.checkpoint)).is_file():
        raise ConfigError(f"checkpoint={request.checkpoint} is one file, but {run} holds several runs.")
    path = None if output is None else output_path(output)
    if request.checkpoint == "best" and not request.overrides_any("seed"):
        log.warning(
            "The best checkpoint was chosen on episodes with these same seeds, so this score may flatter it. "
            "Pass another seed= for new episodes."
        )

    result: Evaluation | Evaluations
    if runs:
        result = evaluate_each(runs, lambda folder: _evaluate(replace(request, source=folder), settings))
    else:
        result = _evaluate(request, settings)
    if path:
        write_scores(path, result)
    return result


def _evaluate(request: Request, settings: EvaluationConfig) -> Evaluation:
    result = Evaluation()
    with request.opened(plays=True) as (config, agent):
        tests = build_tests(config, config.env, settings.levels, agent.policy)
        for _ in running_tests(agent, tests, settings, config.seed, result):
            pass
    return result
