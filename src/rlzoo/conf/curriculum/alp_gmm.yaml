# @package _global_
# Levels from a Gaussian mixture, fitted to where returns are changing.
backend: {max_lag: 0}
curriculum:
  name: dual
  generator: alp_gmm
