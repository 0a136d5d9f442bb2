# @package _global_
# ACKTR: A2C with optimizer=kfac.
defaults:
  - override /optimizer: kfac

algo: {name: a2c}
