# @package _global_
# PPO with curriculum=dr.
defaults:
  - override /curriculum: dr

algo: {name: ppo}
