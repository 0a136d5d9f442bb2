# @package _global_
# PLR that only scores new levels, and learns on replayed ones.
backend: {max_lag: 0}
curriculum:
  name: dual
  buffer: {capacity: 1000, min_fill: 0.1, temperature: 1.0, reject_unsolvable: true, replay_prob: 0.8}
  robust: true
