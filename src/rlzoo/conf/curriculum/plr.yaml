# @package _global_
# Prioritised level replay: learn on random levels, and again on those that score highest.
backend: {max_lag: 0}
curriculum:
  name: dual
  buffer: {capacity: 1000, min_fill: 0.1, temperature: 1.0, reject_unsolvable: true}
