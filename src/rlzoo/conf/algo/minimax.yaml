# @package _global_
# PPO with curriculum=minimax.
defaults:
  - override /curriculum: minimax

algo: {name: ppo}
