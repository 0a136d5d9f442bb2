# Normalised observations and rewards, and continuous actions scaled to their bounds.
normalize_obs: {}
normalize_reward: {}
rescale_action: {}
