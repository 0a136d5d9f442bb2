# @package _global_
# PPO with curriculum=alp_gmm.
defaults:
  - override /curriculum: alp_gmm

algo: {name: ppo}
