# @package _global_
# ACCEL that scores levels by the regret between two students.
backend: {max_lag: 0}
curriculum:
  name: dual
  generator: simple
  antagonist: {}
  buffer: {capacity: 1000, min_fill: 0.1, temperature: 1.0, reject_unsolvable: true, replay_prob: 0.8, scored_by: regret}
  robust: true
  editor: {edits: 40}
