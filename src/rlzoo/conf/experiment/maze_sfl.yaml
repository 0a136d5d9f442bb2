# @package _global_
# Sampling for learnability, with the settings of its authors' repository (Rutherford et al., 2024).
defaults:
  - base/maze
  - override /curriculum: sfl

total_steps: 2_650_000_000 # 300M to learn from, and the searches
num_envs: 256
env: {walls: 120} # the sampler places half of its budget
algo: {gamma: 0.99, epochs: 4, minibatches: 4, clip: 0.04}
optimizer:
  lr: 2.5e-4
  schedule: {shape: linear}
curriculum: {candidates: 25_000, unrolls: 8, keep: 1000, period: 100, share: 0.5}
