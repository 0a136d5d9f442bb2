# @package _global_
# PPO with curriculum=paired.
defaults:
  - override /curriculum: paired

algo: {name: ppo}
