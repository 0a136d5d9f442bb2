# Atari from the console's memory, normalised, with clipped rewards.
atari: {ram: true}
clip_reward: {}
normalize_obs: {}
