# @package _global_
# PLR over a fixed set of levels, such as the reset seeds of a Gymnasium environment.
backend: {max_lag: 0}
curriculum:
  name: level_set
