# @package _global_
# Gymnasium's CartPole-v1, as functions of tensors.
defaults:
  - override /backend: inline # the whole batch steps sooner than a message can be sent

env:
  name: cartpole
