# @package _global_
# Elite replay on Breakout, half of each batch: the README settings of parralplex/elite_buffer_vtrace.
defaults:
  - impala_replay
  - override /env: breakout

replay:
  sampling: elite
  strategy: least_used
  oversampling: 6
  anneal_draws: 20_000
  feature_size: 512
