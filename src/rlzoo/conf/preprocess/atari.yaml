# Atari on the native vector environment, with clipped rewards and normalised pixels.
atari: {}
clip_reward: {}
normalize_obs: {}
