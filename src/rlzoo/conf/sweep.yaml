# Hydra's own settings for multirun. Each job writes its own config and log.
defaults:
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

hydra:
  output_subdir: null
  sweep:
    dir: "" # a new folder under ./runs
