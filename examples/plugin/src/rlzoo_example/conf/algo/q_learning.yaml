# @package _global_
# One-step Q-learning with a target network.
defaults:
  - override /replay: uniform

algo: {name: q_learning, gamma: 0.98}
network: {activation: relu}
num_envs: 16
unroll_length: 8
replay: {capacity: 50_000, share: 1.0, batch_size: 32, batches: 8}
optimizer:
  lr: 2e-3
  max_grad_norm: 10.0
  schedule: {shape: linear, final: 0.05, span: auto, min_span: 60_000}
