# @package _global_
# PPO for continuous control: the parameters of sharif1093/digideep.
defaults:
  - override /algo: ppo
  - override /env: pendulum
  - override /preprocess: control
  - override /network: mlp

use_tuned: false
num_envs: 4
unroll_length: 512
algo: {epochs: 10, minibatches: 2, clip: 0.1, clip_value: true, entropy_weight: 0.0}
preprocess:
  normalize_reward: {clip: 5.0}
network: {core_size: 64, policy_gain: 1.0, value_gain: 1.4142}
optimizer: {lr: 3e-4}
