# @package _global_
defaults:
  - override /replay: poisson

num_envs: 16
unroll_length: 256
algo: {lam: 0.9, entropy_weight: 0.0003}
network: {core_size: 64, value_gain: 0.01}
replay: {poisson_mean: 1.0}
optimizer: {lr: 3e-3, eps: 1e-8}
