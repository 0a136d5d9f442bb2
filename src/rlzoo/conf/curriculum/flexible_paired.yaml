# @package _global_
# PAIRED, in which whichever student did better stands as the antagonist.
backend: {max_lag: 0}
curriculum:
  name: dual
  generator: teacher
  teacher: {algo: {entropy_weight: 0.0}}
  antagonist: {}
  regret: flexible
