"""Training that stops as soon as the agent has passed."""

import math
from contextlib import closing
from types import SimpleNamespace

import rlzoo
from rlzoo.assembly.build import build_trainer
from rlzoo.config.composition import typed
from rlzoo.config.env_factories import build_tests
from rlzoo.config.run import EvaluationConfig
from rlzoo.inference.agent import Agent
from rlzoo.inference.episodes import playing
from rlzoo.inference.scores import Evaluation
from rlzoo.runtime.seeds import Stream, derive, seeded_globals

NO_LOG = SimpleNamespace(add_turn=lambda *_: None)


def score_on_reaching(goal, *overrides, episodes=100):
    """Return the first score that is at least `goal`, or else the score at the end of the run's budget.

    Each is the mean of so many episodes, played as `evaluate` would. One is taken as the run grows by a third.
    """
    config = typed(rlzoo.compose(*overrides))
    how = EvaluationConfig(episodes=episodes, num_envs=min(episodes, 100))
    learner_seed = int(derive(config.seed, Stream.LEARNER)[0])
    with seeded_globals(learner_seed), closing(build_trainer(config)) as trainer:
        progress, policy = trainer.progress, trainer.player.policy
        make_envs = build_tests(config, config.env, [], policy)[""]
        next_test = config.total_steps if goal == math.inf else min(config.total_steps // 8, 20_000)
        while True:
            trainer.run(NO_LOG, [], lambda until=next_test: progress.steps >= until)
            result = Evaluation()
            for _ in playing(Agent(policy.for_acting(), seed=config.seed), make_envs, how, config.seed, result):
                pass
            if result.mean >= goal or progress.steps >= config.total_steps:
                return result.mean
            next_test = min(progress.steps * 4 // 3 + 1, config.total_steps)
