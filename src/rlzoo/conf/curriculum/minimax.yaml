# @package _global_
# A teacher that designs levels to lower the agent's return.
backend: {max_lag: 0}
curriculum:
  name: dual
  generator: teacher
  teacher: {algo: {entropy_weight: 0.05}}
