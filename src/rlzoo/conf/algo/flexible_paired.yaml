# @package _global_
# PPO with curriculum=flexible_paired.
defaults:
  - override /curriculum: flexible_paired

algo: {name: ppo}
