# @package _global_
# PAIRED with a large entropy bonus for the teacher.
backend: {max_lag: 0}
curriculum:
  name: dual
  generator: teacher
  teacher: {algo: {entropy_weight: 0.05}}
  antagonist: {}
