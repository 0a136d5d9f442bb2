# @package _global_
# PPO with curriculum=sfl.
defaults:
  - override /curriculum: sfl

algo: {name: ppo}
