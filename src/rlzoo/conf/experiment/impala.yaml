# @package _global_
# IMPALA's Atari settings (Espeholt et al., 2018), on the Nature network, without replay.
defaults:
  - override /algo: vtrace
  - override /preprocess: atari_plain
  - override /optimizer: rmsprop

use_tuned: false
total_steps: 50_000_000
num_envs: 32
unroll_length: 20
preprocess:
  clip_reward: {method: clamp}
backend: {max_lag: 1}
optimizer:
  lr: 6e-4
  eps: 0.01
  max_grad_norm: 40
  schedule: {shape: linear}
