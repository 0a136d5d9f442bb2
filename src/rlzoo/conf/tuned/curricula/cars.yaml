# @package _global_
curriculum:
  buffer: {score: positive_value_loss, transform: power, temperature: 1.0, staleness: 0.7, min_fill: 0.02, schedule: fixed}
  editor: {edits: 5}
  teacher: {algo: {minibatches: 4}, optimizer: {name: adam, lr: 1e-4}, normalize_reward: true}
