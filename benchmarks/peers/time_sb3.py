"""Stable-Baselines3 on a workload. Its A2C stands in for V-trace: both make one pass over each batch.

The network, batch, epochs and minibatches are rlzoo's. Unlike rlzoo, it does not normalise observations or rewards,
write logs, or save.
"""

import sys
from types import SimpleNamespace

import torch
from gymnasium.wrappers import GrayscaleObservation
from sb3_contrib import RecurrentPPO
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.atari_wrappers import MaxAndSkipEnv
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv, VecFrameStack
from stopwatch import Stopwatch, orders, write_summary

ACTIVATIONS = {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU}
ENTROPY_WEIGHT = 0.01


class Timing(BaseCallback):
    def __init__(self, watch: Stopwatch) -> None:
        super().__init__()
        self.watch = watch

    def _on_rollout_start(self) -> None:
        if self.num_timesteps and self.watch.update_ended(self.num_timesteps):
            self.training_env.close()
            sys.exit()

    def _on_step(self) -> bool:
        return True


def repeated(env):
    return GrayscaleObservation(MaxAndSkipEnv(env, skip=8), keep_dim=True)


def make_envs(work: SimpleNamespace) -> VecEnv:
    spread = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}
    spread = spread if work.subprocesses else {"vec_env_cls": DummyVecEnv}
    if work.atari:
        return VecFrameStack(make_atari_env(f"ale_py:{work.gym_id}", work.num_envs, seed=0, **spread), 4)
    if work.env == "car_racing":
        return VecFrameStack(make_vec_env(work.gym_id, work.num_envs, seed=0, wrapper_class=repeated, **spread), 4)
    return make_vec_env(work.gym_id, work.num_envs, seed=0, **spread)


def ppo_settings(work: SimpleNamespace) -> dict[str, float]:
    return {
        "n_steps": work.unroll_length,
        "n_epochs": work.epochs,
        "batch_size": work.num_envs * work.unroll_length // work.minibatches,
        "ent_coef": ENTROPY_WEIGHT,
    }


def learn(model: BaseAlgorithm, work: SimpleNamespace, watch: Stopwatch) -> None:
    """Finish the budget if there is one, or else train until the time is up."""
    if work.steps:
        model.learn(work.steps)
        model.env.close()
        write_summary(steps=model.num_timesteps)
    else:
        model.learn(10**9, callback=Timing(watch))


def main() -> None:
    work = orders()
    torch.set_num_threads(work.threads)
    envs = make_envs(work)
    if len(envs.observation_space.shape) > 1:
        policy, options = "CnnPolicy", {"device": work.device}
    else:
        towers = {"net_arch": [64, 64], "activation_fn": ACTIVATIONS[work.activation]}
        policy, options = "MlpPolicy", {"device": "cpu", "policy_kwargs": towers}
    if work.lstm:
        one_lstm = {"lstm_hidden_size": work.lstm, "shared_lstm": True, "enable_critic_lstm": False}
        model = RecurrentPPO("CnnLstmPolicy", envs, policy_kwargs=one_lstm, **ppo_settings(work), **options)
    elif work.algo == "ppo":
        model = PPO(policy, envs, **ppo_settings(work), **options)
    else:
        model = A2C(policy, envs, n_steps=work.unroll_length, ent_coef=ENTROPY_WEIGHT, **options)
    learn(model, work, Stopwatch(work.seconds))


if __name__ == "__main__":
    main()
