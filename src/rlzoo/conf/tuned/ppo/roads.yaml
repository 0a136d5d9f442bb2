# @package _global_
defaults:
  - ppo/pixels

# Steering shows its effect within a few steps. With Atari's long horizon, some seeds level off early.
unroll_length: 32
algo: {gamma: 0.9, entropy_weight: 0.0}
optimizer: {lr: 1e-3}
