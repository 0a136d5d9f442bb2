# @package _global_
# What the published walker recipes share (Parker-Holder et al., 2022). They did not bootstrap at the step limit.
defaults:
  - override /algo: ppo
  - override /env: walker
  - override /network: mlp
  - override /preprocess: [terminal_time_limit, normalize_reward]

use_tuned: false
total_steps: 2_000_000_000
num_envs: 16
unroll_length: 2048
algo: {gamma: 0.99, lam: 0.9, epochs: 5, minibatches: 32, value_loss: huber, entropy_weight: 0.001}
network: {policy_gain: 1.0}
test: {every_steps: 20_000_000}
