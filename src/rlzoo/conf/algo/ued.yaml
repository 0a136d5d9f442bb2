# @package _global_
# PPO with the curriculum that did best on the validation mazes, which is domain randomisation.
defaults:
  - override /curriculum: dr

algo: {name: ppo}
