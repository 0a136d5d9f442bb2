# Normalised observations and rewards.
normalize_obs: {}
normalize_reward: {}
