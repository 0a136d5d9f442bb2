# @package _global_
defaults:
  - ppo/pixels

algo: {epochs: 4, clip: 0.2}
optimizer: {lr: 1e-3}
