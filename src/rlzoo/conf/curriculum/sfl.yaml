# @package _global_
# Sampling for learnability: random levels that the agent solves about half of the time.
backend: {max_lag: 0}
curriculum:
  name: sfl
