# @package _global_
# PAIRED whose students imitate one another.
backend: {max_lag: 0}
curriculum:
  name: dual
  generator: teacher
  teacher: {algo: {entropy_weight: 0.005}}
  antagonist: {}
  cloning: {}
