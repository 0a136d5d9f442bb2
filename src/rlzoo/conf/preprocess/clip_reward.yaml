# Clip rewards by sign, by clamping, or softly.
clip_reward: {}
