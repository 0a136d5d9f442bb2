# Atari as mrahtz/ocd-a3c's `generic` gives it, on single emulators.
atari: {convention: a3c, fire: false}
clip_reward: {method: clamp}
