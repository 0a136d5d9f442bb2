"""Stable-Baselines3 on a workload. Its A2C stands in for V-trace: both make one pass over each batch."""

import sys

import torch
from gymnasium.wrappers import GrayscaleObservation
from sb3_contrib import RecurrentPPO
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.atari_wrappers import MaxAndSkipEnv
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack
from stopwatch import Stopwatch, orders


class Timing(BaseCallback):
    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.watch = Stopwatch(seconds)

    def _on_rollout_start(self) -> None:
        if self.num_timesteps and self.watch.update_ended(self.num_timesteps):
            self.training_env.close()
            sys.exit()

    def _on_step(self) -> bool:
        return True


def repeated(env):
    return GrayscaleObservation(MaxAndSkipEnv(env, skip=8), keep_dim=True)


def main() -> None:
    work = orders()
    torch.set_num_threads(work.threads)
    spread = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}
    spread = spread if work.subprocesses else {"vec_env_cls": DummyVecEnv}
    if work.atari:
        envs = VecFrameStack(make_atari_env(f"ale_py:{work.gym_id}", work.num_envs, seed=0, **spread), 4)
    elif work.env == "car_racing":
        envs = VecFrameStack(make_vec_env(work.gym_id, work.num_envs, seed=0, wrapper_class=repeated, **spread), 4)
    else:
        envs = make_vec_env(work.gym_id, work.num_envs, seed=0, **spread)
    pixels = len(envs.observation_space.shape) > 1
    policy = "CnnPolicy" if pixels else "MlpPolicy"
    shared = {"n_steps": work.unroll_length, "ent_coef": 0.01, "device": work.device if pixels else "cpu"}
    epochs = {"n_epochs": work.epochs, "batch_size": work.num_envs * work.unroll_length // work.minibatches}
    if work.lstm:
        one_lstm = {"lstm_hidden_size": work.lstm, "shared_lstm": True, "enable_critic_lstm": False}
        model = RecurrentPPO("CnnLstmPolicy", envs, policy_kwargs=one_lstm, **epochs, **shared)
    else:
        model = PPO(policy, envs, **epochs, **shared) if work.algo == "ppo" else A2C(policy, envs, **shared)
    model.learn(10**9, callback=Timing(work.seconds))


if __name__ == "__main__":
    main()
