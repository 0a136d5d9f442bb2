# @package _global_
# A2C's Atari settings as in RL Baselines3 Zoo, but with torch's form of RMSprop.
defaults:
  - override /algo: a2c
  - override /preprocess: atari_deepmind
  - override /optimizer: rmsprop

use_tuned: false
total_steps: 10_000_000
num_envs: 16
unroll_length: 5
optimizer: {lr: 7e-4}
