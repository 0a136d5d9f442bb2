# @package _global_
# PPO with curriculum=accel.
defaults:
  - override /curriculum: accel

algo: {name: ppo}
