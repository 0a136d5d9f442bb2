# Standardise observations by their running mean and deviation.
normalize_obs: {}
