# @package _global_
# Domain randomisation: a random level for each episode.
backend: {max_lag: 0}
curriculum:
  name: dual
