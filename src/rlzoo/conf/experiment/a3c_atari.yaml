# @package _global_
# A3C's Atari settings, as in mrahtz/ocd-a3c, with 16 workers.
defaults:
  - override /algo: a3c
  - override /preprocess: atari_a3c

use_tuned: false
unroll_length: 5
backend: {workers: 16}
network: {init: glorot, policy_gain: 1.4, value_gain: 1.4} # the lengths of Glorot's rows for so few outputs
optimizer: {lr: 1e-4, eps: 1e-5, max_grad_norm: 5.0}
