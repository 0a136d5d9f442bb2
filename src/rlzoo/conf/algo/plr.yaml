# @package _global_
# PPO with curriculum=plr.
defaults:
  - override /curriculum: plr

algo: {name: ppo}
