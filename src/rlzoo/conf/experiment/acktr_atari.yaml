# @package _global_
# ACKTR's Atari settings, as in OpenAI Baselines (Wu et al., 2017).
defaults:
  - override /algo: a2c
  - override /preprocess: atari_deepmind
  - override /optimizer: kfac

use_tuned: false
total_steps: 10_000_000
num_envs: 32
unroll_length: 20
algo: {value_weight: 1.0}
network: {convs: [[32, 8, 4], [64, 4, 2], [32, 3, 1]]}
optimizer:
  samples: 640
  schedule: {shape: linear}
