# @package _global_
# Asynchronous advantage actor-critic: A2C's loss in several workers, each with one environment.
defaults:
  - override /backend: hogwild
  - override /optimizer: rmsprop_tf

algo: {name: a2c}
backend: {workers: 4}
num_envs: ${backend.workers}
optimizer: {alpha: 0.99}
