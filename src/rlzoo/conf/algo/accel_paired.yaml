# @package _global_
# PPO with curriculum=accel_paired.
defaults:
  - override /curriculum: accel_paired

algo: {name: ppo}
