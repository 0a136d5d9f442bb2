# @package _global_
# ACER's Atari settings, as in OpenAI Baselines (Wang et al., 2016).
defaults:
  - override /algo: acer
  - override /preprocess: atari_deepmind
  - override /optimizer: rmsprop_tf
  - override /replay: poisson

use_tuned: false
num_envs: 16
unroll_length: 20
replay: {capacity: 50_000, min_steps: 10_000}
optimizer:
  lr: 7e-4
  alpha: 0.99
  eps: 1e-5
  max_grad_norm: 10
