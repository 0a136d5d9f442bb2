# @package _global_
# Robust PLR that grows its levels from simple ones by edits.
backend: {max_lag: 0}
curriculum:
  name: dual
  generator: simple
  buffer: {capacity: 1000, min_fill: 0.1, temperature: 1.0, reject_unsolvable: true, replay_prob: 0.8}
  robust: true
  editor: {edits: 40}
