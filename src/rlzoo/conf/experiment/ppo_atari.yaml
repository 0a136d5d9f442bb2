# @package _global_
# PPO's Atari settings (Schulman et al., 2017), with the rate and the clip falling to 0, as in RL Baselines3 Zoo.
defaults:
  - override /algo: ppo
  - override /preprocess: atari_deepmind

use_tuned: false
total_steps: 10_000_000
num_envs: 8
unroll_length: 128
algo:
  clip: 0.1
  clip_schedule: {shape: linear}
  value_weight: 1.0
optimizer:
  lr: 2.5e-4
  schedule: {shape: linear}
