# Atari as DeepMind's wrappers give it, with FIRE after each life, on single emulators.
atari:
  convention: deepmind
clip_reward: {}
