# @package _global_
# PPO with curriculum=repaired.
defaults:
  - override /curriculum: repaired

algo: {name: ppo}
