# @package _global_
# PPO with curriculum=level_set.
defaults:
  - override /curriculum: level_set

algo: {name: ppo}
