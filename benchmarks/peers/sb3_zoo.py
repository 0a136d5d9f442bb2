"""Train Stable-Baselines3 on Atari with the settings of RL Baselines3 Zoo, and write an episodes.csv like rlzoo's.

python sb3_zoo.py ppo Breakout 500000 1 episodes.csv
"""

import argparse
from pathlib import Path

import ale_py
import gymnasium
import torch
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
from stable_baselines3.common.vec_env import VecFrameStack

SCHEDULE_STEPS = 1e7  # the zoo's budget, which its schedules span however early we stop


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algo", choices=["ppo", "a2c"])
    parser.add_argument("game")
    parser.add_argument("steps", type=int)
    parser.add_argument("seed", type=int)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    gymnasium.register_envs(ale_py)
    torch.set_num_threads(1)

    def falling(start: float):
        return lambda remaining: start * (1 - (1 - remaining) * args.steps / SCHEDULE_STEPS)

    num_envs = 8 if args.algo == "ppo" else 16
    envs = VecFrameStack(make_atari_env(f"{args.game}NoFrameskip-v4", num_envs, seed=args.seed), 4)
    shared = {"ent_coef": 0.01, "seed": args.seed, "device": "cpu"}
    if args.algo == "ppo":
        schedules = {"learning_rate": falling(2.5e-4), "clip_range": falling(0.1)}
        model = PPO("CnnPolicy", envs, n_steps=128, n_epochs=4, batch_size=256, vf_coef=0.5, **schedules, **shared)
    else:
        optimizer = {"optimizer_class": RMSpropTFLike, "optimizer_kwargs": {"eps": 1e-5}}
        model = A2C("CnnPolicy", envs, vf_coef=0.25, policy_kwargs=optimizer, **shared)

    with args.out.open("w", buffering=1) as out:
        out.write("step,return,length\n")

        def record(local_names: dict, _: dict) -> bool:
            for info in local_names["infos"]:
                if "episode" in info:
                    out.write(f"{model.num_timesteps},{info['episode']['r']},{info['episode']['l'] // 4}\n")
            return True

        model.learn(args.steps, callback=record)


if __name__ == "__main__":
    main()
