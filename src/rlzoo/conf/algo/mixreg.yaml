# PPO on blends of two steps (mixreg).
name: mixreg
