# Atari on the native vector environment, with clipped rewards and pixels only scaled.
atari: {}
clip_reward: {}
