# @package _global_
# PPO with curriculum=robust_plr.
defaults:
  - override /curriculum: robust_plr

algo: {name: ppo}
