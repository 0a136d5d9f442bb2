# Which settings let PPO balance the pole best after only 8,000 steps?
#   python -m rlzoo -m --config-dir examples/search hydra/sweeper=ppo_cartpole
defaults:
  - optuna

n_trials: 30
sampler:
  seed: 0

params:
  optimizer.lr: tag(log, interval(1e-5, 1e-1))
  algo.epochs: range(1, 10)
  algo.clip: interval(0.05, 0.4)

  # The same in every trial. The command line overrides them.
  algo: ppo
  env: cartpole
  backend: inline
  total_steps: 8000
  objective: test_return
  test.every_steps: 1e9 # so only the test that ends the run
  test.episodes: 20
  log.console: false
