# @package _global_
# PPO with curriculum=high_entropy_paired.
defaults:
  - override /curriculum: high_entropy_paired

algo: {name: ppo}
