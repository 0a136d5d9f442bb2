# @package _global_
# PAIRED whose students learn only from their own buffers of the teacher's levels.
backend: {max_lag: 0}
curriculum:
  name: dual
  generator: teacher
  teacher: {algo: {entropy_weight: 0.0}}
  antagonist: {}
  buffer: {capacity: 1000, min_fill: 0.1, temperature: 1.0, reject_unsolvable: true, replay_prob: 0.95}
  robust: true
