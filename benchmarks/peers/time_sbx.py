"""SBX's PPO on a Gymnasium task: Stable-Baselines3's loop, with the networks and each optimiser step compiled by JAX.

The towers, batch, epochs and minibatches are rlzoo's. Unlike rlzoo, it does not normalise observations or rewards,
write logs, or save.
"""

import jax
import torch
from sbx import PPO
from stopwatch import orders
from time_sb3 import learn, make_envs, ppo_settings
from xla import stopwatch_without_compiling


def main() -> None:
    work = orders()
    torch.set_num_threads(1)  # it only holds the rollouts
    towers = {"net_arch": [64, 64], "activation_fn": getattr(jax.nn, work.activation)}
    model = PPO("MlpPolicy", make_envs(work), policy_kwargs=towers, **ppo_settings(work))
    learn(model, work, stopwatch_without_compiling(work.seconds))


if __name__ == "__main__":
    main()
