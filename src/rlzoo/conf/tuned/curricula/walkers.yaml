# @package _global_
curriculum:
  buffer: {score: positive_value_loss, temperature: 0.3, staleness: 0.5, min_fill: 0.02, schedule: fixed}
  editor: {edits: 3}
  teacher: {algo: {epochs: 8, minibatches: 4}, normalize_reward: true}
