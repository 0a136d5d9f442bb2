"""Sample Factory's APPO on a workload, with its own Atari settings. Its V-trace option fails in version 2.1.1."""

import os
import sys

import gymnasium
from sample_factory.algo.runners.runner import AlgoObserver
from sample_factory.envs.env_utils import register_env
from sample_factory.train import make_runner
from sf_examples.atari.atari_utils import make_atari_env
from sf_examples.atari.train_atari import parse_atari_args
from stopwatch import Stopwatch, orders

# This ale-py brings its ROMs, but does not register its ids with the older Gymnasium that Sample Factory needs.
gymnasium.register(
    "PongNoFrameskip-v4",
    "ale_py.env:AtariEnv",
    kwargs={"game": "pong", "frameskip": 1, "repeat_action_probability": 0.0, "max_num_frames_per_episode": 108_000},
)


class Timing(AlgoObserver):
    def __init__(self, seconds: float) -> None:
        self.watch, self.steps = Stopwatch(seconds), 0

    def on_training_step(self, runner, training_iteration_since_resume: int) -> None:
        steps = runner.env_steps.get(0, 0)
        if steps > self.steps and self.watch.update_ended(steps):
            os._exit(0)  # the benchmark ends its workers
        self.steps = steps


def main() -> None:
    work = orders()
    options = {
        "env": f"atari_{work.env}",
        "device": "gpu" if work.device == "cuda" else "cpu",
        "serial_mode": work.serial,
        "async_rl": not work.serial,
        "num_workers": work.workers,
        "num_envs_per_worker": work.num_envs // work.workers,
        "rollout": work.unroll_length,
        "batch_size": work.num_envs * work.unroll_length // work.minibatches,
        "num_batches_per_epoch": work.minibatches,
        "num_epochs": work.epochs,
        "summaries_use_frameskip": False,
        "decorrelate_envs_on_one_worker": False,
    }
    sys.argv[1:] = [f"--{key}={value}" for key, value in options.items()]
    register_env(options["env"], make_atari_env)
    _, runner = make_runner(parse_atari_args(sys.argv[1:]))
    runner.register_observer(Timing(work.seconds))
    runner.init()
    runner.run()


if __name__ == "__main__":
    main()
