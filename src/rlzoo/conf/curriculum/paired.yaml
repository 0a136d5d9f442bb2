# @package _global_
# A teacher paid by the regret between the agent and an antagonist.
backend: {max_lag: 0}
curriculum:
  name: dual
  generator: teacher
  teacher: {algo: {entropy_weight: 0.0}}
  antagonist: {}
